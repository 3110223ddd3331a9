//! Code objects. One is cheap until it first runs, when its constants are made and its instructions linked.

mod attributes;
mod parts;
mod sharing;

use std::sync::{Arc, OnceLock};

use pyweft_compiler::bytecode::{self, Constant, LocalKind, SharedCode, flags};
use pyweft_objects::builtins::{Complex, FrozenSet, Slice};
use pyweft_objects::prelude::*;
use pyweft_runtime::Mask;

pub use self::parts::{PARTS, literal_constant};
pub use self::sharing::prepare_to_share_code;
use crate::jit::Tier;
use crate::machine::LinkCell;

/// Longer text is unlikely to be an attribute's name or a key.
const LONGEST_INTERNED: usize = 64;

/// Whether the interpreter keeps columns to itself, so that tracebacks underline nothing.
#[derive(Trace, Default)]
pub struct HiddenColumns(pub std::sync::atomic::AtomicBool);

/// Compiled Python code.
#[derive(Trace)]
#[class(name = "code", immutable, on_freeze = Code::start_sharing, weakrefs, methods)]
pub struct Code {
    #[trace(skip, reset)]
    pub(crate) linked: LinkCell,
    #[trace(skip, reset)]
    pub(crate) tier: Tier,
    /// Always verified. Linking checks again whatever memory safety depends on.
    #[trace(skip, clone)]
    bytecode: SharedCode,
    #[trace(skip, reset)]
    pub(crate) watchers: OnceLock<Arc<crate::observe::CodeWatchers>>,
    /// How its frames mask interrupts as a part of the standard library, once that has been asked.
    #[trace(skip, reset)]
    pub(crate) role: OnceLock<crate::frame::masks::Role>,
    /// Whether it is part of an image, and so runs in many interpreters: see `sharing`.
    #[trace(reset)]
    pub(crate) is_shared: bool,
    pub filename: Ref<Str>,
    /// A tuple, once it is needed.
    constants: Slot,
    /// Covers the code inside it too, until that has objects of its own.
    #[trace(skip, reset)]
    pub(crate) charge: parking_lot::Mutex<memory::Charge>,
}

fn charge_for(bytecode: &SharedCode, is_deep: bool) -> parking_lot::Mutex<memory::Charge> {
    memory::Charge::of(bytecode.decoded().map_or(0, |code| code.footprint(is_deep))).into()
}

impl Code {
    /// For what the compiler made.
    pub fn new(bytecode: impl Into<SharedCode>, filename: Ref<Str>) -> Ref<Code> {
        let bytecode = bytecode.into();
        Ref::new(Code {
            linked: LinkCell::default(),
            tier: Tier::default(),
            watchers: OnceLock::new(),
            role: OnceLock::new(),
            is_shared: false,
            charge: charge_for(&bytecode, true),
            bytecode,
            filename,
            constants: Slot::empty(),
        })
    }

    /// For anything else. `constants`, if given, stand in for the bytecode's own.
    pub fn checked(
        bytecode: Arc<bytecode::Code>,
        filename: Ref<Str>,
        constants: Option<Ref<Tuple>>,
    ) -> PyResult<Ref<Code>> {
        let mut unchecked = vec![&*bytecode];
        let mut pending: Vec<&Constant> = Vec::new();
        while let Some(code) = unchecked.pop() {
            code.verify().map_err(|fault| value_error(format!("bad bytecode: {fault}")))?;
            pending.extend(&code.constants);
            while let Some(constant) = pending.pop() {
                match constant {
                    Constant::Code(inner) => unchecked.push(inner),
                    Constant::Tuple(items) | Constant::FrozenSet(items) => pending.extend(items),
                    Constant::Slice(items) => pending.extend(items.iter()),
                    _ => {}
                }
            }
        }
        if constants.as_ref().is_some_and(|given| given.items().len() < bytecode.constants.len()) {
            return Err(value_error("bad bytecode: there are too few constants"));
        }
        let (bytecode, constants) = (bytecode.into(), Slot::from(constants.map(Value::from)));
        let charge = charge_for(&bytecode, false);
        let (linked, tier, watchers, role, is_shared) = Default::default();
        Ok(Ref::new(Code { linked, tier, watchers, role, is_shared, bytecode, filename, constants, charge }))
    }

    #[inline(always)]
    pub fn bytecode(&self) -> &Arc<bytecode::Code> {
        &self.bytecode
    }

    #[inline(always)]
    pub fn has_flag(&self, flag: u32) -> bool {
        self.bytecode.flags & flag != 0
    }

    /// Whether calling it makes a generator, a coroutine or an async generator.
    #[inline(always)]
    pub fn is_resumable(&self) -> bool {
        self.has_flag(flags::RESUMABLE)
    }

    pub fn name(&self) -> Ref<Str> {
        Str::intern_from_code(&self.bytecode.name)
    }

    pub fn qualified_name(&self) -> Ref<Str> {
        Str::intern_from_code(&self.bytecode.qualified_name)
    }

    pub fn free_count(&self) -> usize {
        self.bytecode.locals.iter().filter(|local| local.kind == LocalKind::Free).count()
    }

    /// `co_consts`.
    pub fn constants(&self, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        if let Some(constants) = self.constants.get_as() {
            return Ok(constants);
        }
        if self.is_shared {
            // A copy's objects must never be stored in shared code.
            return Err(runtime_error("this code was made while its interpreter was being frozen, and cannot run"));
        }
        let made = Tuple::new(constant_values(&self.bytecode.constants, &self.filename, t)?)?;
        self.constants.get_or_insert(made, t).convert(t)
    }

    /// The line of the instruction at `position`.
    #[inline]
    pub fn line_at(&self, position: u32) -> Option<u32> {
        self.bytecode.spans.get(position as usize)?.line()
    }
}

fn constant_values(constants: &[Constant], filename: &Ref<Str>, t: &mut Thread) -> PyResult<Vec<Value>> {
    t.check_stack(" while loading a constant")?;
    let values = constants.iter().enumerate();
    memory::try_collect(
        values.map(|(index, constant)| memory::pace(index).and_then(|()| constant_value(constant, filename, t))),
    )
}

/// The object for a constant. Code among them must be verified, and is said to come from `filename`.
pub fn constant_value(constant: &Constant, filename: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
    Ok(match constant {
        Constant::None => Value::NONE,
        Constant::Ellipsis => Value::ELLIPSIS,
        Constant::Bool(flag) => (*flag).into(),
        Constant::Int(number) => (*number).into(),
        Constant::BigInt(bytes) => IBig::from_le_bytes(bytes).into(),
        Constant::Float(number) => (*number).into(),
        Constant::Complex(real, imag) => Value::new(Complex { real: *real, imag: *imag }),
        Constant::Str(bytes) => {
            let is_name = bytes.len() <= LONGEST_INTERNED
                && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
            let text = Text::from_encoded(bytes);
            if is_name { Str::intern_from_code(text).into() } else { Str::new(text)?.into() }
        }
        Constant::Bytes(bytes) => Bytes::new(bytes)?.into(),
        Constant::Tuple(items) => Tuple::new(constant_values(items, filename, t)?)?.into(),
        Constant::FrozenSet(items) => {
            let items = constant_values(items, filename, t)?;
            // Making a function is no delivery point, though filling a set is.
            t.masked(Mask::Release, |t| FrozenSet::from_values(items, t))?.into()
        }
        Constant::Slice(parts) => {
            let [start, stop, step] = parts.each_ref().map(|part| constant_value(part, filename, t));
            Value::new(Slice { start: start?, stop: stop?, step: step? })
        }
        Constant::Code(code) => Code::new(code.clone(), filename.clone()).into(),
    })
}
