//! A function's attributes and constructor.

use pyweft_compiler::bytecode::flags::{ASYNC_GENERATOR, COROUTINE, GENERATOR};
use pyweft_objects::Cell;
use pyweft_objects::builtins::annotations_from;
use pyweft_objects::exceptions::DeprecationWarning;
use pyweft_objects::prelude::*;

use super::Function;
use crate::{Builtins, Code, Frame};

pyweft_objects::dict_attribute!(Function);

fn required<T: Payload>(value: Option<Value>, attribute: &str, kind: &str) -> PyResult<Ref<T>> {
    value
        .and_then(|value| value.into_ref().ok())
        .ok_or_else(|| type_error(format!("{attribute} must be set to a {kind}")))
}

/// Deleting the attribute and assigning `None` both empty it.
fn optional<T: Payload>(value: Option<Value>, attribute: &str, kind: &str) -> PyResult<Option<Value>> {
    value
        .and_then(Value::unless_none)
        .map(|value| required::<T>(Some(value), attribute, kind).map(Value::from))
        .transpose()
}

fn argument<T: Payload>(value: Nullable<Value>, complaint: &str) -> PyResult<Option<Ref<T>>> {
    value.0.map(Value::into_ref).transpose().map_err(|_| type_error(complaint))
}

fn check_closure(code: &Code, closure: Option<&Tuple>) -> PyResult<()> {
    let (cells, wanted) = (closure.map_or(&[][..], Tuple::items), code.free_count());
    if closure.is_none() && wanted > 0 {
        return Err(type_error("arg 5 (closure) must be tuple"));
    }
    if cells.len() != wanted {
        return Err(value_error(format!("{} requires closure of length {wanted}, not {}", code.name(), cells.len())));
    }
    match cells.iter().find(|cell| !cell.is_exactly::<Cell>()) {
        Some(other) => Err(type_error(format!("arg 5 (closure) expected cell, found {}", other.type_name()))),
        None => Ok(()),
    }
}

#[methods(attributes)]
impl Function {
    fn __new__(
        _class: &Ref<Type>,
        #[named] code: Ref<Code>,
        globals: Ref<Dict>,
        name: Nullable<Value>,
        argdefs: Nullable<Value>,
        closure: Nullable<Value>,
        kwdefaults: Nullable<Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Function>> {
        let name = argument::<Str>(name, "arg 3 (name) must be None or string")?;
        let defaults = argument::<Tuple>(argdefs, "arg 4 (defaults) must be None or tuple")?;
        let closure = argument::<Tuple>(closure, "arg 5 (closure) must be None or tuple")?;
        let keyword_defaults = argument::<Dict>(kwdefaults, "arg 6 (kwdefaults) must be None or dict")?;
        check_closure(&code, closure.as_deref())?;
        let builtins = Frame::top(t).map(|frame| frame.function().builtins.clone());
        let builtins = builtins.unwrap_or_else(|| t.state::<Builtins>().0.get_or_none());
        let function = Ref::new(Function::new(code, globals, &builtins, closure));
        function.name.replace(name.map(Value::from), t);
        function.defaults.replace(defaults.map(Value::from), t);
        function.keyword_defaults.replace(keyword_defaults.map(Value::from), t);
        Ok(function)
    }

    fn __repr__(this: &Ref<Self>) -> PyResult<Ref<Str>> {
        let place = format!(" at {:#x}>", this.as_value().id());
        Str::concatenate(&[b"<function ", this.qualified_name().as_bytes(), place.as_bytes()])
    }

    #[getter]
    fn __code__(&self) -> Ref<Code> {
        self.code()
    }

    #[setter]
    #[rename("__code__")]
    fn assign_code(this: &Ref<Self>, code: Option<Value>, t: &mut Thread) -> PyResult<()> {
        let code = required::<Code>(code, "__code__", "code object")?;
        let (cells, wanted) = (this.closure.as_ref().map_or(0, |closure| closure.items().len()), code.free_count());
        if cells != wanted {
            let name = this.name();
            return Err(value_error(format!("{name}() requires a code object with {cells} free vars, not {wanted}")));
        }
        if (code.bytecode().flags ^ this.code().bytecode().flags) & (GENERATOR | COROUTINE | ASYNC_GENERATOR) != 0 {
            t.warn::<DeprecationWarning>(
                "Assigning a code object of non-matching type is deprecated (e.g., from a generator to a plain function)",
            )?;
        }
        Function::set_code(this, code, t)
    }

    #[getter]
    fn __name__(&self) -> Ref<Str> {
        self.name()
    }

    #[setter]
    #[rename("__name__")]
    fn set_name(&self, name: Option<Value>, t: &mut Thread) -> PyResult<()> {
        required::<Str>(name, "__name__", "string object").map(|name| self.name.set(name, t))
    }

    #[getter]
    fn __qualname__(&self) -> Ref<Str> {
        self.qualified_name()
    }

    #[setter]
    #[rename("__qualname__")]
    fn set_qualified_name(&self, name: Option<Value>, t: &mut Thread) -> PyResult<()> {
        required::<Str>(name, "__qualname__", "string object").map(|name| self.qualified_name.set(name, t))
    }

    #[field]
    fn __doc__(&self, t: &mut Thread) -> PyResult<Value> {
        self.doc(t)
    }

    #[setter]
    #[rename("__doc__")]
    fn set_doc(&self, doc: Option<Value>, t: &mut Thread) {
        self.doc.set(doc, t);
    }

    #[field]
    fn __module__(&self) -> Option<Value> {
        self.module.get()
    }

    #[setter]
    #[rename("__module__")]
    fn set_module(&self, module: Option<Value>, t: &mut Thread) {
        self.module.replace(module, t);
    }

    #[getter]
    fn __defaults__(&self) -> Option<Value> {
        self.defaults.get()
    }

    #[setter]
    #[rename("__defaults__")]
    fn set_defaults(&self, defaults: Option<Value>, t: &mut Thread) -> PyResult<()> {
        self.defaults.replace(optional::<Tuple>(defaults, "__defaults__", "tuple object")?, t);
        Ok(())
    }

    #[getter]
    fn __kwdefaults__(&self) -> Option<Value> {
        self.keyword_defaults.get()
    }

    #[setter]
    #[rename("__kwdefaults__")]
    fn set_keyword_defaults(&self, defaults: Option<Value>, t: &mut Thread) -> PyResult<()> {
        self.keyword_defaults.replace(optional::<Dict>(defaults, "__kwdefaults__", "dict object")?, t);
        Ok(())
    }

    #[getter]
    fn __annotations__(&self, t: &mut Thread) -> PyResult<Value> {
        match self.annotations.get() {
            Some(known) => Ok(known),
            None => Ok(self.annotations.get_or_insert(annotations_from(self.annotate.get(), t)?, t)),
        }
    }

    #[setter]
    #[rename("__annotations__")]
    fn set_annotations(&self, annotations: Option<Value>, t: &mut Thread) -> PyResult<()> {
        self.annotations.replace(optional::<Dict>(annotations, "__annotations__", "dict object")?, t);
        self.annotate.take(t);
        Ok(())
    }

    #[getter]
    fn __annotate__(&self) -> Option<Value> {
        self.annotate.get()
    }

    #[setter]
    #[rename("__annotate__")]
    fn set_annotate(&self, annotate: Option<Value>, t: &mut Thread) -> PyResult<()> {
        let annotate = annotate.ok_or_else(|| type_error("__annotate__ cannot be deleted"))?;
        let annotate = pyweft_objects::builtins::check_annotate(Some(annotate), t)?.unless_none();
        if annotate.is_some() {
            self.annotations.take(t);
        }
        self.annotate.replace(annotate, t);
        Ok(())
    }

    #[getter]
    fn __type_params__(&self) -> Value {
        self.type_params.get().unwrap_or_else(|| Tuple::empty().into())
    }

    #[setter]
    #[rename("__type_params__")]
    fn set_type_parameters(&self, parameters: Option<Value>, t: &mut Thread) -> PyResult<()> {
        required::<Tuple>(parameters, "__type_params__", "tuple").map(|parameters| self.type_params.set(parameters, t))
    }

    #[field]
    fn __globals__(&self) -> &Ref<Dict> {
        &self.globals
    }

    #[field]
    fn __builtins__(&self) -> &Value {
        &self.builtins
    }

    #[field]
    fn __closure__(&self) -> Option<&Ref<Tuple>> {
        self.closure.as_ref()
    }
}
