//! Encoders and decoders that keep their state from one call to the next.
//!
//! A call works on a copy of the state, since an error handler can run any code, and stores that when it is done.

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::exceptions::{OverflowError, UnicodeDecodeError, UnicodeEncodeError, unicode_error};
use pyweft_objects::prelude::*;
use pyweft_objects::text::codecs::decode_utf8;

use super::scheme::{Scheme, Shift};
use super::{Codec, Errors, STRICT, text_of};

/// The most bytes that are held back.
const MOST_PENDING: usize = 8;

#[derive(Clone, Copy, Trace)]
struct State {
    #[trace(skip, clone)]
    shift: Shift,
    /// A decoder's unfinished sequence, or the UTF-8 of the text that an encoder has not written yet.
    #[trace(skip, clone)]
    pending: [u8; MOST_PENDING],
    pending_len: usize,
}

impl State {
    /// `None` if too much is pending.
    fn new(shift: Shift, held_back: &[u8]) -> Option<State> {
        let mut pending = [0; MOST_PENDING];
        pending.get_mut(..held_back.len())?.copy_from_slice(held_back);
        Some(State { shift, pending, pending_len: held_back.len() })
    }

    fn settled(shift: Shift) -> State {
        State { shift, pending: [0; MOST_PENDING], pending_len: 0 }
    }

    fn pending(&self) -> &[u8] {
        &self.pending[..self.pending_len]
    }
}

/// What the incremental classes and the stream classes are made of. Each uses it in one direction only.
#[derive(Trace)]
pub struct Transcoder {
    #[trace(skip, clone)]
    scheme: &'static Scheme,
    state: Locked<State>,
    errors: Slot,
}

impl Transcoder {
    /// `class` names its codec in the attribute `codec`.
    pub fn new(class: &Ref<Type>, errors: &str, initial: fn(&Scheme) -> Shift, t: &mut Thread) -> PyResult<Self> {
        let codec = class.as_value().get_attr(name!("codec"), t)?;
        let scheme = codec.downcast::<Codec>().ok_or_else(|| type_error("codec is unexpected type"))?.0;
        let state = Locked::new(State::settled(initial(scheme)));
        Ok(Transcoder { scheme, state, errors: Slot::new(Str::new(errors)?) })
    }

    pub fn errors(&self) -> Value {
        self.errors.get_or_none()
    }

    pub fn set_errors(&self, errors: Option<&Value>, t: &mut Thread) -> PyResult<()> {
        let errors = errors.ok_or_else(|| Raised::new::<exceptions::AttributeError>("cannot delete attribute"))?;
        let errors = errors.downcast::<Str>().ok_or_else(|| type_error("errors must be a string"))?;
        self.errors.set(Str::new(errors.to_str()?)?, t);
        Ok(())
    }

    pub fn has_pending(&self, t: &mut Thread) -> bool {
        self.state.lock(t).pending_len > 0
    }

    /// A call that fails changes nothing, since its output is lost.
    pub fn encode(&self, input: &Value, is_final: bool, t: &mut Thread) -> PyResult<Ref<Bytes>> {
        let (mut text, errors, mut output) = (text_of(input, t)?, self.errors(), Vec::new());
        let mut state = *self.state.lock(t);
        if state.pending_len > 0 {
            let mut joined = TextBuf::new();
            joined.push(Text::from_encoded(state.pending()));
            joined.push(&text);
            text = joined.finish()?;
        }
        let held_back = self.scheme.encode(&text, &mut state.shift, errors.convert(t)?, is_final, &mut output, t)?;
        if is_final {
            self.scheme.finish_encoding(&mut state.shift, &mut output)?;
        }
        let (output, mut state) = (Bytes::new(&output)?, State::settled(state.shift));
        if let Some(character) = held_back.and_then(char::from_u32) {
            state.pending_len = character.encode_utf8(&mut state.pending).len();
        }
        *self.state.lock(t) = state;
        Ok(output)
    }

    pub fn decode(&self, input: &[u8], is_final: bool, t: &mut Thread) -> PyResult<Ref<Str>> {
        let (before, errors) = (*self.state.lock(t), self.errors());
        let joined = (before.pending_len > 0).then(|| Bytes::concatenate(&[before.pending(), input])).transpose()?;
        let (input, mut shift) = (joined.as_ref().map_or(input, |joined| joined.as_bytes()), before.shift);
        let (text, taken) = match self.scheme.decode(input, &mut shift, errors.convert(t)?, is_final, t) {
            // What was pending goes with an illegal sequence, or else every later call would meet it again.
            Err(raised) if is_illegal_sequence(&raised, t)? => {
                *self.state.lock(t) = State::settled(shift);
                return Err(raised);
            }
            result => result?,
        };
        let Some(state) = State::new(shift, &input[taken..]) else {
            *self.state.lock(t) = State::settled(shift);
            return Err(self.overflow(input, "pending buffer overflow")?);
        };
        *self.state.lock(t) = state;
        Ok(text)
    }

    fn overflow(&self, input: &[u8], reason: &str) -> PyResult<Raised> {
        Ok(unicode_error::<UnicodeDecodeError>(self.scheme.name(), Bytes::new(input)?.into(), 0..input.len(), reason))
    }

    pub fn reset(&self, t: &mut Thread) {
        let mut state = self.state.lock(t);
        self.scheme.shift_to_ascii(&mut state.shift, &mut Vec::new());
        state.pending_len = 0;
    }
}

fn is_illegal_sequence(raised: &Raised, t: &mut Thread) -> PyResult<bool> {
    if !raised.is::<UnicodeDecodeError>() {
        return Ok(false);
    }
    let reason = raised.as_value().get_attr(name!("reason"), t)?;
    Ok(reason.downcast::<Str>().is_some_and(|reason| reason.as_bytes() == super::transcode::ILLEGAL.as_bytes()))
}

/// Makes the table `common` for a class whose first field is a [`Transcoder`].
macro_rules! common_methods {
    ($($class:ident)*) => {$(
        #[methods(common)]
        impl $class {
            /// `__new__` has done the work. This keeps the classes of `codecs` from doing it again.
            fn __init__(&self, _args: Args<'_>) {}

            /// The name of the error handler.
            #[getter]
            fn errors(&self) -> Value {
                self.0.errors()
            }

            #[setter]
            fn set_errors(&self, errors: Option<&Value>, t: &mut Thread) -> PyResult<()> {
                self.0.set_errors(errors, t)
            }
        }
    )*};
}
pub(super) use common_methods;

common_methods!(IncrementalEncoder IncrementalDecoder);

fn state_number(state: &Value) -> PyResult<IBig> {
    let number = state.as_big().map(|number| number.into_owned());
    number.ok_or_else(|| type_error(format!("setstate() argument must be int, not {}", state.type_name())))
}

/// The bytes of a number that is not negative, the lowest first.
fn little_endian<const N: usize>(number: IBig) -> PyResult<[u8; N]> {
    if number < IBig::ZERO {
        return Err(Raised::new::<OverflowError>("can't convert negative int to unsigned"));
    }
    if number >= IBig::ONE << (8 * N) {
        return Err(Raised::new::<OverflowError>("int too big to convert"));
    }
    let bytes = number.to_le_bytes();
    Ok(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)))
}

/// Encodes text that comes in pieces.
#[derive(Trace)]
#[class(name = "MultibyteIncrementalEncoder", module = "_multibytecodec", subclassable, methods = [methods, common])]
pub struct IncrementalEncoder(Transcoder);

#[methods]
impl IncrementalEncoder {
    fn __new__(
        class: &Ref<Type>,
        #[named]
        #[default(STRICT)]
        errors: Errors<'_>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Self(Transcoder::new(class, errors.0, Scheme::initial_encoder_shift, t)?))
    }

    /// The bytes that are ready. `final` says that no more text follows.
    fn encode(
        &self,
        #[named] input: &Value,
        #[rename("final")]
        #[default(false)]
        is_final: bool,
        t: &mut Thread,
    ) -> PyResult<Ref<Bytes>> {
        self.0.encode(input, is_final, t)
    }

    /// A number whose bytes, the lowest first, are the length of the pending text, that text, and the shift state.
    fn getstate(&self, t: &mut Thread) -> IBig {
        let state = *self.0.state.lock(t);
        let sign = [0];
        IBig::from_le_bytes(&[&[state.pending_len as u8], state.pending(), &state.shift, &sign].concat())
    }

    /// Goes back to a state from `getstate`.
    fn setstate(&self, state: &Value, t: &mut Thread) -> PyResult<()> {
        let bytes = little_endian::<{ 1 + MOST_PENDING + size_of::<Shift>() }>(state_number(state)?)?;
        let parts = bytes[1..].split_at_checked(bytes[0].into());
        let Some(state) = parts.and_then(|(pending, rest)| State::new(*rest.first_chunk()?, pending)) else {
            let (name, reason) = (self.0.scheme.name(), "pending buffer too large");
            return Err(unicode_error::<UnicodeEncodeError>(name, Str::empty().into(), 0..0, reason));
        };
        decode_utf8(state.pending(), "strict", true, t)?;
        *self.0.state.lock(t) = state;
        Ok(())
    }

    /// Forgets the pending text, and goes back to ASCII.
    fn reset(&self, t: &mut Thread) {
        self.0.reset(t);
    }
}

/// Decodes bytes that come in pieces.
#[derive(Trace)]
#[class(name = "MultibyteIncrementalDecoder", module = "_multibytecodec", subclassable, methods = [methods, common])]
pub struct IncrementalDecoder(Transcoder);

#[methods]
impl IncrementalDecoder {
    fn __new__(
        class: &Ref<Type>,
        #[named]
        #[default(STRICT)]
        errors: Errors<'_>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Self(Transcoder::new(class, errors.0, Scheme::initial_decoder_shift, t)?))
    }

    /// The text that is ready. `final` says that no more bytes follow.
    fn decode(
        &self,
        #[named] input: BytesLike,
        #[rename("final")]
        #[default(false)]
        is_final: bool,
        t: &mut Thread,
    ) -> PyResult<Ref<Str>> {
        self.0.decode(&input.snapshot(t)?, is_final, t)
    }

    /// The pending bytes, and the shift state as a number.
    fn getstate(&self, t: &mut Thread) -> PyResult<(Ref<Bytes>, u64)> {
        let state = *self.0.state.lock(t);
        Ok((Bytes::new(state.pending())?, u64::from_le_bytes(state.shift)))
    }

    /// Goes back to a state from `getstate`.
    fn setstate(&self, state: &Tuple, t: &mut Thread) -> PyResult<()> {
        let parts = match state.items() {
            [pending, shift] if shift.is_int() => pending.downcast::<Bytes>().zip(Some(shift)),
            _ => None,
        };
        let (pending, shift) = parts.ok_or_else(|| type_error("setstate(): illegal state argument"))?;
        let Some(state) = State::new(little_endian(state_number(shift)?)?, pending.as_bytes()) else {
            return Err(self.0.overflow(pending.as_bytes(), "pending buffer too large")?);
        };
        *self.0.state.lock(t) = state;
        Ok(())
    }

    /// Forgets the pending bytes, and goes back to ASCII.
    fn reset(&self, t: &mut Thread) {
        self.0.reset(t);
    }
}
