//! The readers and writers that `codecs.getreader` and `codecs.getwriter` give.

use pyweft_objects::prelude::*;

use super::incremental::{Transcoder, common_methods};
use super::scheme::Scheme;
use super::{Errors, STRICT};

common_methods!(StreamReader StreamWriter);

/// Reads text from a stream of bytes.
#[derive(Trace)]
#[class(name = "MultibyteStreamReader", module = "_multibytecodec", subclassable, methods = [methods, common])]
pub struct StreamReader(Transcoder, Value);

impl StreamReader {
    /// Calls the stream's `method`, and then again for single bytes until there is some text.
    fn read_by(&self, method: Name, size: Nullable<&Value>, t: &mut Thread) -> PyResult<Ref<Str>> {
        let mut size = match size.0 {
            Some(size) if !size.is_int() => return Err(type_error("arg 1 must be an integer")),
            Some(size) => usize::try_from(size.convert::<isize>(t)?).ok(),
            None => None,
        };
        while size != Some(0) {
            let read = self.1.call_method(method, size.map(Value::from).as_slice(), t)?;
            let Some(bytes) = read.downcast::<Bytes>().map(|bytes| bytes.as_bytes()) else {
                return Err(type_error(format!("stream function returned a non-bytes object ({})", read.type_name())));
            };
            let is_final = size.is_none() || bytes.is_empty();
            let text = self.0.decode(bytes, is_final, t)?;
            if is_final || !text.is_empty() {
                return Ok(text);
            }
            size = Some(1);
            t.poll()?;
        }
        Ok(Str::empty())
    }
}

#[methods]
impl StreamReader {
    fn __new__(
        class: &Ref<Type>,
        #[named] stream: Value,
        #[default(STRICT)] errors: Errors<'_>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Self(Transcoder::new(class, errors.0, Scheme::initial_decoder_shift, t)?, stream))
    }

    #[field]
    fn stream(&self) -> Value {
        self.1.clone()
    }

    /// The text of about `sizeobj` bytes, or of all that are left.
    fn read(&self, sizeobj: Nullable<&Value>, t: &mut Thread) -> PyResult<Ref<Str>> {
        self.read_by(name!("read"), sizeobj, t)
    }

    /// The next line, or the text of about `sizeobj` bytes of it.
    fn readline(&self, sizeobj: Nullable<&Value>, t: &mut Thread) -> PyResult<Ref<Str>> {
        self.read_by(name!("readline"), sizeobj, t)
    }

    /// What `read` gives, as a list of lines.
    fn readlines(&self, sizehintobj: Nullable<&Value>, t: &mut Thread) -> PyResult<Value> {
        self.read(sizehintobj, t)?.as_value().call_method(name!("splitlines"), &[true.into()], t)
    }

    /// Forgets the pending bytes, and goes back to ASCII.
    fn reset(&self, t: &mut Thread) {
        self.0.reset(t);
    }
}

/// Writes text to a stream of bytes.
#[derive(Trace)]
#[class(name = "MultibyteStreamWriter", module = "_multibytecodec", subclassable, methods = [methods, common])]
pub struct StreamWriter(Transcoder, Value);

impl StreamWriter {
    fn pass_on(&self, text: &Value, is_final: bool, t: &mut Thread) -> PyResult<()> {
        let bytes = self.0.encode(text, is_final, t)?;
        self.1.call_method(name!("write"), &[bytes.into()], t).map(drop)
    }
}

#[methods]
impl StreamWriter {
    fn __new__(
        class: &Ref<Type>,
        #[named] stream: Value,
        #[default(STRICT)] errors: Errors<'_>,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Self(Transcoder::new(class, errors.0, Scheme::initial_encoder_shift, t)?, stream))
    }

    #[field]
    fn stream(&self) -> Value {
        self.1.clone()
    }

    /// Writes the text, except for a last character that may start a pair.
    fn write(&self, strobj: &Value, t: &mut Thread) -> PyResult<()> {
        self.pass_on(strobj, false, t)
    }

    /// Writes each item of a sequence.
    fn writelines(&self, lines: &Value, t: &mut Thread) -> PyResult<()> {
        if !lines.is_sequence(t) {
            return Err(type_error("arg must be a sequence object"));
        }
        let mut lines = lines.iterate(t)?;
        while let Some(line) = lines.next(t)? {
            self.write(&line, t)?;
        }
        Ok(())
    }

    /// If a character is pending, writes that and goes back to ASCII.
    fn reset(&self, t: &mut Thread) -> PyResult<()> {
        if self.0.has_pending(t) { self.pass_on(Str::empty().as_value(), true, t) } else { Ok(()) }
    }
}
