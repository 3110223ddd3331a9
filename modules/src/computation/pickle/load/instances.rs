//! The opcodes that find classes and functions, call them, and restore the state of what they make.

use pyweft_objects::prelude::*;
use pyweft_objects::{Builtin, class_flags, text};

use super::super::names::{self, Registry};
use super::literals::not_empty;
use super::{Reader, op, unpickling_error};
use crate::computation::xml::etree;

#[cold]
pub fn no_persistent_load() -> Raised {
    unpickling_error("A load persistent id instruction was encountered, but no persistent_load function was specified.")
}

/// Whether `__dict__` is only the usual view of the attributes of the class's instances.
fn has_plain_dict(class: &Type, t: &mut Thread) -> bool {
    class.payload_class().is(Object::class())
        && class.has_flag(class_flags::DICT)
        && class.inherits(name!("__getattribute__"), Object::class(), t)
        && class
            .lookup(name!("__dict__"), t)
            .is_some_and(|getter| getter.downcast::<Builtin>().is_some_and(|getter| getter.name() == "__dict__"))
}

/// `instance.__dict__.update(attributes)`. Where it can, it leaves the instance without a real dict, which is faster.
fn restore_attributes(instance: &Value, attributes: &Dict, t: &mut Thread) -> PyResult<()> {
    let class = instance.class();
    let mut dict = if has_plain_dict(&class, t) { None } else { Some(instance.get_attr(name!("__dict__"), t)?) };
    for (key, value) in attributes.items() {
        t.poll()?;
        let name = key.exact::<Str>().map(|name| Str::intern_object(name, t)).transpose()?;
        if let (None, Some(name)) = (&dict, &name)
            && class.lookup(name, t).is_none()
        {
            instance.assign_plain_attr(name, Some(value), t)?;
            continue;
        }
        let target = dict.take().map_or_else(|| instance.get_attr(name!("__dict__"), t), Ok)?;
        dict.insert(target).set_item(&name.map_or(key, Value::from), value, t)?;
    }
    Ok(())
}

impl Reader<'_> {
    fn find_class(&self, module: Ref<Str>, name: Ref<Str>, t: &mut Thread) -> PyResult<Value> {
        match self.unpickler {
            Some(unpickler) => unpickler.as_value().call_method(name!("find_class"), &[module.into(), name.into()], t),
            None => names::find_class(module.as_value(), name.as_value(), self.protocol, self.options.fix_imports, t),
        }
    }

    /// Finds what the next two lines name.
    pub(super) fn named_global(&mut self, encoding: &str, t: &mut Thread) -> PyResult<Value> {
        let module = text::decode(not_empty(self.input.line(t)?)?, encoding, "strict", t)?;
        let name = text::decode(not_empty(self.input.line(t)?)?, encoding, "strict", t)?;
        self.find_class(module, name, t)
    }

    pub(super) fn stack_global(&mut self, t: &mut Thread) -> PyResult<Value> {
        match (self.stack.pop()?.into_exact(), self.stack.pop()?.into_exact()) {
            (Ok(name), Ok(module)) => self.find_class(module, name, t),
            _ => Err(unpickling_error("STACK_GLOBAL requires str")),
        }
    }

    pub(super) fn extension(&mut self, code: i32, t: &mut Thread) -> PyResult<Value> {
        if code <= 0 {
            return Err(unpickling_error("EXT specifies code <= 0"));
        } else if let Some(known) = Registry::ExtensionCache.get(&code.into(), t)? {
            return Ok(known);
        }
        let Some(pair) = Registry::ExtensionNames.get(&code.into(), t)? else {
            return Err(value_error(format!("unregistered extension code {code}")));
        };
        let Some((module, name)) = names::as_name_pair(&pair) else {
            return Err(value_error(format!("_inverted_registry[{code}] isn't a 2-tuple of strings")));
        };
        let found = self.find_class(module, name, t)?;
        Registry::ExtensionCache.table(t).insert(code, &found, t)?;
        Ok(found)
    }

    pub(super) fn persistent(&mut self, opcode: u8, t: &mut Thread) -> PyResult<Value> {
        let id = match opcode {
            op::BINPERSID => self.stack.pop()?,
            _ => match self.input.line(t)? {
                line if line.is_ascii() => Str::from_ascii(line)?.into(),
                _ => return Err(unpickling_error("persistent IDs in protocol 0 must be ASCII strings")),
            },
        };
        self.unpickler.ok_or_else(no_persistent_load)?.as_value().call_method(name!("persistent_load"), &[id], t)
    }

    pub(super) fn reduce(&mut self, t: &mut Thread) -> PyResult<Value> {
        let (args, callable) = (self.stack.pop()?, self.stack.pop()?);
        callable.call(args.downcast::<Tuple>().ok_or_else(|| type_error("argument list must be a tuple"))?.items(), t)
    }

    /// `class.__new__(class, *args, **keywords)`.
    pub(super) fn new_object(&mut self, has_keywords: bool, t: &mut Thread) -> PyResult<Value> {
        let wrong = |role: &str, wanted: &str, given: Value| {
            let opcode = if has_keywords { "NEWOBJ_EX" } else { "NEWOBJ" };
            unpickling_error(format!("{opcode} {role} argument must be a {wanted}, not {}", given.type_name()))
        };
        let keywords = has_keywords.then(|| self.stack.pop()).transpose()?;
        let (args, class) = (self.stack.pop()?, self.stack.pop()?);
        let class = class.into_ref::<Type>().map_err(|given| wrong("class", "type", given))?.into_value();
        let args = args.into_ref::<Tuple>().map_err(|given| wrong("args", "tuple", given))?;
        let keywords = keywords.map(Value::into_ref::<Dict>).transpose().map_err(|it| wrong("kwargs", "dict", it))?;
        let new = class.get_attr(name!("__new__"), t)?;
        Args::positional_only(args.items()).after(&class, |all| new.call_unpacked(all.values(), keywords.as_deref(), t))
    }

    /// An instance of one of Python 2's classic classes.
    pub(super) fn old_style_instance(&mut self, opcode: u8, t: &mut Thread) -> PyResult<Value> {
        let start = self.stack.pop_mark()?;
        let named = (opcode == op::INST).then(|| self.named_global("ascii", t)).transpose()?;
        let mut marked = self.stack.drain(start);
        let class = named.or_else(|| marked.next()).ok_or_else(|| unpickling_error("unpickling stack underflow"))?;
        if marked.len() == 0 && class.is_a::<Type>() && class.find_attr(name!("__getinitargs__"), t)?.is_none() {
            return class.call_method(name!("__new__"), std::slice::from_ref(&class), t);
        }
        class.call(marked.as_slice(), t)
    }

    pub(super) fn build(&mut self, t: &mut Thread) -> PyResult<()> {
        let state = self.stack.pop()?;
        let instance = self.stack.top()?;
        if let Some(set_state) = instance.find_attr(name!("__setstate__"), t)? {
            set_state.call1(&state, t)?;
            return etree::recover_fields(instance, &state, t);
        }
        let (attributes, slots) = match state.downcast::<Tuple>().map(|pair| pair.items()) {
            Some([attributes, slots]) => (attributes, Some(slots)),
            _ => (&state, None),
        };
        if !attributes.is_none() {
            let attributes =
                attributes.downcast::<Dict>().ok_or_else(|| unpickling_error("state is not a dictionary"))?;
            restore_attributes(instance, attributes, t)?;
        }
        let Some(slots) = slots else { return Ok(()) };
        let slots = slots.downcast::<Dict>().ok_or_else(|| unpickling_error("slot state is not a dictionary"))?;
        slots.items().try_for_each(|(name, value)| {
            t.poll()?;
            instance.set_attr(name.as_attribute_name()?, value, t)
        })
    }
}
