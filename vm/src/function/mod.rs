//! Functions written in Python.

mod attributes;

use std::time::Duration;

use pyweft_objects::prelude::*;

use crate::Code;
use crate::frame::Frame;

/// If the other threads do not stop this soon, replaced code is kept until the next replacement.
const STOP_PATIENCE: Duration = Duration::from_millis(20);

/// A function written in Python.
#[derive(Trace)]
#[class(name = "function", dict, weakrefs, binds_self, call = crate::call::call_object, methods = [calling, attributes, dict_attribute])]
pub struct Function {
    /// Always a `Code`.
    code: Slot,
    pub globals: Ref<Dict>,
    /// Any mapping.
    pub builtins: Value,
    /// One cell for each free variable of the code.
    pub closure: Option<Ref<Tuple>>,
    /// A tuple or nothing.
    pub defaults: Slot,
    /// A dict or nothing.
    pub keyword_defaults: Slot,
    /// Empty stands for the first code's, here and in the next two.
    pub name: Slot,
    pub qualified_name: Slot,
    pub doc: Slot,
    pub module: Slot,
    pub annotate: Slot,
    pub annotations: Slot,
    pub type_params: Slot,
    /// The replaced codes that a frame was still running at the last replacement. Frames do not count their code.
    former_codes: Locked<Vec<Ref<Code>>>,
}

impl Function {
    pub(crate) const CODE_OFFSET: usize = std::mem::offset_of!(Function, code);

    /// Without `__builtins__` in `globals`, it takes the given `builtins`.
    #[inline(always)]
    pub fn new(code: Ref<Code>, globals: Ref<Dict>, builtins: &Value, closure: Option<Ref<Tuple>>) -> Function {
        let builtins = match globals.get_name(name!("__builtins__")) {
            Some(named) => named.downcast::<Module>().map_or_else(|| named.clone(), |module| module.dict.to_value()),
            None => builtins.clone(),
        };
        Function {
            code: Slot::new(code),
            module: Slot::from(globals.get_name(name!("__name__"))),
            globals,
            builtins,
            closure,
            defaults: Slot::empty(),
            keyword_defaults: Slot::empty(),
            name: Slot::empty(),
            qualified_name: Slot::empty(),
            doc: Slot::empty(),
            annotate: Slot::empty(),
            annotations: Slot::empty(),
            type_params: Slot::empty(),
            former_codes: Locked::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn peek_code(&self) -> pyweft_objects::Peeked {
        self.code.peek()
    }

    #[inline]
    pub fn code(&self) -> Ref<Code> {
        self.code.get_as().expect("a function always has code")
    }

    pub fn set_code(this: &Ref<Function>, code: Ref<Code>, t: &mut Thread) -> PyResult<()> {
        let doc = this.doc(t)?;
        this.doc.get_or_insert(doc, t);
        this.name.get_or_insert(this.name(), t);
        this.qualified_name.get_or_insert(this.qualified_name(), t);
        let old = this.code.replace(Some(code.into()), t).and_then(|old| old.into_ref::<Code>().ok());
        let mut former = std::mem::take(&mut *this.former_codes.lock(t));
        former.extend(old.filter(|old| !former.iter().any(|known| known.is(old))));
        let runs = |thread: &Thread, code: &Ref<Code>| {
            Frame::top(thread).is_some_and(|top| top.stack().any(|frame| frame.code().is(code)))
        };
        if this.as_value().is_shared() {
            t.with_others_stopped(Some(STOP_PATIENCE), |t, stopped| {
                let states = stopped.threads();
                let threads: Vec<&Thread> = states.iter().filter_map(|state| t.held(state, stopped)).collect();
                former.retain(|code| threads.iter().any(|thread| runs(thread, code)));
            });
        } else {
            former.retain(|code| runs(t, code));
        }
        this.former_codes.lock(t).append(&mut former);
        Ok(())
    }

    /// Binding arguments can call back, and a replacement made there does not see the frame that is about to start.
    #[inline(always)]
    pub(crate) fn keep_if_replaced(&self, code: &Ref<Code>, t: &mut Thread) {
        if self.peek_code() != code.as_value().raw().into() {
            self.former_codes.lock(t).push(code.clone());
        }
    }

    pub fn name(&self) -> Ref<Str> {
        self.name.get_as().unwrap_or_else(|| self.code().name().clone())
    }

    pub fn qualified_name(&self) -> Ref<Str> {
        self.qualified_name.get_as().unwrap_or_else(|| self.code().qualified_name().clone())
    }

    pub fn doc(&self, t: &mut Thread) -> PyResult<Value> {
        use pyweft_compiler::bytecode::flags::HAS_DOCSTRING;
        match (self.doc.get(), self.code()) {
            (Some(doc), _) => Ok(doc),
            (None, code) if code.has_flag(HAS_DOCSTRING) => Ok(code.constants(t)?.items().first().into()),
            (None, _) => Ok(Value::NONE),
        }
    }
}

#[methods(calling)]
impl Function {
    fn __call__(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        crate::call::call_object(this, args, t)
    }

    fn __get__(
        this: &Value,
        instance: &Value,
        #[shown("None")] owner: Option<&Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        this.bind(Some(instance).filter(|instance| !instance.is_none()), owner.unwrap_or(Value::none()), t)
    }
}
