//! Functions written in Python.

mod attributes;

use pyweft_objects::prelude::*;

use crate::Code;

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
    /// The codes that it has had before, oldest first. Frames do not count theirs, so they are kept.
    former_codes: Locked<Vec<Ref<Code>>>,
}

impl Function {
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

    pub fn set_code(&self, code: Ref<Code>, t: &mut Thread) -> PyResult<()> {
        let doc = self.doc(t)?;
        self.doc.get_or_insert(doc, t);
        self.name.get_or_insert(self.name(), t);
        self.qualified_name.get_or_insert(self.qualified_name(), t);
        if let Some(old) = self.code.replace(Some(code.into()), t).and_then(|old| old.into_ref::<Code>().ok()) {
            let mut former = self.former_codes.lock(t);
            if !former.iter().any(|known| known.is(&old)) {
                former.push(old);
            }
        }
        Ok(())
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

    fn __get__(this: &Value, instance: &Value, owner: Option<&Value>, t: &mut Thread) -> PyResult<Value> {
        this.bind(Some(instance).filter(|instance| !instance.is_none()), owner.unwrap_or(Value::none()), t)
    }
}
