//! The attributes of a class itself.

use std::sync::atomic::Ordering::Relaxed;

use super::{creation, inheritance};
use crate::Builtin;
use crate::builtins::{MappingProxy, annotations_from, check_annotate};
use crate::class::{HeapClass, flags};
use crate::prelude::*;

/// The `__dict__` of each native class that has been asked for one, under the class's address.
#[derive(Trace)]
struct NativeNamespaces(Ref<Dict>);

impl Default for NativeNamespaces {
    fn default() -> Self {
        NativeNamespaces(Dict::new())
    }
}

impl Type {
    /// The class's changeable parts, and the value that is being assigned to its `attribute`.
    fn assignment(&self, attribute: &str, value: Option<Value>) -> PyResult<(&HeapClass, Value)> {
        let refusal = |verb| {
            type_error(format!("cannot {verb} '{attribute}' attribute of immutable type '{}'", self.full_name()))
        };
        Ok((self.as_heap_class().ok_or_else(|| refusal("set"))?, value.ok_or_else(|| refusal("delete"))?))
    }

    fn assigned_text(&self, attribute: &str, value: Value) -> PyResult<Ref<Str>> {
        value.into_ref().map_err(|other| {
            type_error(format!(
                "can only assign string to {}.{attribute}, not '{}'",
                self.full_name(),
                other.type_name()
            ))
        })
    }

    /// An entry of a program's class, read as if through the class.
    fn bound_entry(&self, names: &[Name], t: &mut Thread) -> PyResult<Option<Value>> {
        let found = names.iter().find_map(|name| self.own_attribute(name));
        found.map(|found| found.bind(None, self.as_object().as_value(), t)).transpose()
    }

    fn require_annotatable(&self, attribute: &str) -> PyResult<()> {
        let refusal = || attribute_error(format!("type object '{}' has no attribute '{attribute}'", self.full_name()));
        self.as_heap_class().map(drop).ok_or_else(refusal)
    }

    fn remove_entries(&self, names: &[Name], t: &mut Thread) -> PyResult<()> {
        names.iter().try_for_each(|name| self.set_own_attribute(name, None, t).map(drop))
    }

    /// Whether calling the class, or `object.__new__`, can make an instance.
    pub(in crate::builtins) fn is_instantiable(&self, t: &mut Thread) -> bool {
        let is_plain = self.payload_class().is(Object::class()) && self.has_flag(flags::SUBCLASSABLE);
        is_plain || !self.inherits(name!("__new__"), Object::class(), t)
    }
}

#[methods(attributes)]
impl Type {
    #[getter]
    fn __name__(&self) -> Ref<Str> {
        self.name()
    }

    #[setter]
    #[rename("__name__")]
    fn set_name(&self, value: Option<Value>, t: &mut Thread) -> PyResult<()> {
        let (class, value) = self.assignment("__name__", value)?;
        let name = self.assigned_text("__name__", value)?;
        creation::check_name(&name)?;
        class.name.set(name, t);
        Ok(())
    }

    #[getter]
    fn __qualname__(&self) -> Ref<Str> {
        self.qualified_name()
    }

    #[setter]
    #[rename("__qualname__")]
    fn set_qualified_name(&self, value: Option<Value>, t: &mut Thread) -> PyResult<()> {
        let (class, value) = self.assignment("__qualname__", value)?;
        class.qualified_name.set(self.assigned_text("__qualname__", value)?, t);
        Ok(())
    }

    #[getter]
    fn __module__(&self) -> PyResult<Value> {
        match self.as_native_class() {
            Some(class) => Ok(Str::intern(class.module).into()),
            None => self.own_attribute(name!("__module__")).ok_or_else(|| attribute_error("__module__")),
        }
    }

    #[setter]
    #[rename("__module__")]
    fn set_module(&self, value: Option<Value>, t: &mut Thread) -> PyResult<()> {
        let (_, module) = self.assignment("__module__", value)?;
        self.remove_entries(&[name!("__firstlineno__")], t)?;
        self.set_own_attribute(name!("__module__"), Some(module), t).map(drop)
    }

    #[getter]
    fn __doc__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        match self.as_native_class() {
            Some(class) => Ok((!class.doc.is_empty()).then(|| Str::intern(class.doc).into())),
            None => self.bound_entry(&[name!("__doc__")], t),
        }
    }

    #[setter]
    #[rename("__doc__")]
    fn set_doc(&self, value: Option<Value>, t: &mut Thread) -> PyResult<()> {
        self.set_own_attribute(name!("__doc__"), Some(self.assignment("__doc__", value)?.1), t).map(drop)
    }

    #[getter]
    fn __text_signature__(this: &Ref<Self>) -> Option<String> {
        if this.is_heap_class() {
            let doc = this.own_attribute(name!("__doc__"))?.into_ref::<Str>().ok()?.to_string();
            let (signature, _) = doc.strip_prefix(&this.name().to_string())?.split_once("\n--\n\n")?;
            return (signature.starts_with('(') && signature.ends_with(')')).then(|| signature.to_owned());
        }
        if crate::native::starts_with_call(this.as_native_class()?.doc, &this.name().to_string()) {
            return None;
        }
        let signature_of = |name: Name| {
            let definition = this.own_attribute(name)?.downcast::<Builtin>()?.definition;
            // One that binds its own arguments may document them.
            if definition.doc.starts_with('(') {
                return Some(definition.doc.replace('\n', " "));
            }
            let signature = definition.signature;
            let takes_anything = signature.parameters.is_empty() && signature.rest;
            (!takes_anything).then(|| signature.text_without_receiver())
        };
        let of_object = || this.is(Object::class()).then(|| "()".to_owned());
        signature_of(name!("__init__")).or_else(|| signature_of(name!("__new__"))).or_else(of_object)
    }

    #[getter]
    fn __bases__(&self) -> Ref<Tuple> {
        self.bases()
    }

    #[setter]
    #[rename("__bases__")]
    fn assign_bases(this: &Ref<Self>, value: Option<Value>, t: &mut Thread) -> PyResult<()> {
        inheritance::assign_bases(this, &this.assignment("__bases__", value)?.1, t)
    }

    #[getter]
    fn __base__(&self) -> Option<Ref<Type>> {
        self.base()
    }

    #[getter]
    fn __mro__(&self) -> Option<Ref<Tuple>> {
        self.mro()
    }

    #[getter]
    #[rename("__dict__")]
    fn namespace_view(this: &Value, t: &mut Thread) -> PyResult<Ref<MappingProxy>> {
        let class: &Type = this.convert(t)?;
        if class.is_heap_class() {
            return Ok(MappingProxy::new(class.namespace()?.into()));
        }
        let (known, address) = (t.state::<NativeNamespaces>(), Value::from(this.id()));
        Ok(MappingProxy::new(match known.0.get(&address, t)? {
            Some(namespace) => namespace,
            None => known.0.get_or_insert(address, class.namespace()?.into(), t)?,
        }))
    }

    #[getter]
    fn __abstractmethods__(&self) -> PyResult<Value> {
        let names = self.own_attribute(name!("__abstractmethods__")).filter(|_| self.is_heap_class());
        names.ok_or_else(|| attribute_error("__abstractmethods__"))
    }

    #[setter]
    #[rename("__abstractmethods__")]
    fn set_abstract_methods(&self, names: Option<Value>, t: &mut Thread) -> PyResult<()> {
        let is_abstract =
            names.as_ref().map_or_else(|| self.__abstractmethods__().map(|_| false), |it| it.is_true(t))?;
        self.set_own_attribute(name!("__abstractmethods__"), names, t)?;
        self.is_abstract.store(is_abstract, Relaxed);
        Ok(())
    }

    #[getter]
    fn __type_params__(&self) -> Value {
        let parameters = self.own_attribute(name!("__type_params__")).filter(|_| self.is_heap_class());
        parameters.unwrap_or_else(|| Tuple::empty().into())
    }

    #[setter]
    #[rename("__type_params__")]
    fn set_type_parameters(&self, value: Option<Value>, t: &mut Thread) -> PyResult<()> {
        self.set_own_attribute(name!("__type_params__"), Some(self.assignment("__type_params__", value)?.1), t)
            .map(drop)
    }

    #[getter]
    fn __annotate__(&self, t: &mut Thread) -> PyResult<Value> {
        self.require_annotatable("__annotate__")?;
        Ok(self.bound_entry(&[name!("__annotate__"), name!("__annotate_func__")], t)?.into())
    }

    #[setter]
    #[rename("__annotate__")]
    fn set_annotate(&self, value: Option<Value>, t: &mut Thread) -> PyResult<()> {
        let annotate = check_annotate(value, t)?;
        let (_, annotate) = self.assignment("__annotate__", Some(annotate))?;
        if !annotate.is_none() {
            self.remove_entries(&[name!("__annotations_cache__")], t)?;
        }
        self.set_own_attribute(name!("__annotate_func__"), Some(annotate), t).map(drop)
    }

    #[getter]
    fn __annotations__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        this.require_annotatable("__annotations__")?;
        if let Some(known) = this.bound_entry(&[name!("__annotations__"), name!("__annotations_cache__")], t)? {
            return Ok(known);
        }
        let annotations = annotations_from(this.as_value().find_attr(name!("__annotate__"), t)?, t)?;
        this.set_own_attribute(name!("__annotations_cache__"), Some(annotations.clone()), t)?;
        Ok(annotations)
    }

    #[setter]
    #[rename("__annotations__")]
    fn set_annotations(&self, value: Option<Value>, t: &mut Thread) -> PyResult<()> {
        self.assignment("__annotations__", Some(Value::NONE))?;
        let (explicit, cache) = (name!("__annotations__"), name!("__annotations_cache__"));
        let place = if self.own_attribute(explicit).is_some() { explicit } else { cache };
        if value.is_none() && self.own_attribute(place).is_none() {
            return Err(attribute_error("__annotations__"));
        }
        self.remove_entries(&[cache, name!("__annotate_func__"), name!("__annotate__")], t)?;
        self.set_own_attribute(place, value, t).map(drop)
    }

    #[getter]
    fn __basicsize__(&self) -> usize {
        self.instance_size().0
    }

    #[getter]
    fn __itemsize__(&self) -> usize {
        self.instance_size().1
    }

    /// Not zero if instances have a `__dict__`.
    #[getter]
    fn __dictoffset__(&self) -> i64 {
        -i64::from(self.has_flag(flags::DICT) || self.payload_class().is(Type::class()))
    }

    /// Not zero if instances can be weakly referenced.
    #[getter]
    fn __weakrefoffset__(&self) -> i64 {
        if self.has_flag(flags::WEAKREFS) { -32 } else { 0 }
    }

    /// Facts about the class, in the bits that CPython uses for them.
    #[getter]
    fn __flags__(this: &Ref<Self>, t: &mut Thread) -> u64 {
        // `copyreg` takes the first class without the heap bit for one that holds an instance's state.
        let is_stateless =
            !this.is(Object::class()) && this.is_instantiable(t) && this.inherits(name!("__new__"), Object::class(), t);
        let kind = this.pattern_kind.load(Relaxed);
        let facts = [
            (3, this.is_heap_class() && this.has_flag(flags::WEAKREFS)),
            (4, this.is_heap_class() && this.has_flag(flags::DICT)),
            (5, kind & flags::SEQUENCE != 0),
            (6, kind & flags::MAPPING != 0),
            (7, !this.is_instantiable(t)),
            (8, this.is_immutable()),
            (9, this.is_heap_class() || is_stateless),
            (10, this.has_flag(flags::SUBCLASSABLE)),
            (12, true),
            (14, this.has_flag(flags::TRACKED)),
            (17, this.has_flag(flags::BINDS_SELF)),
            (20, this.is_abstract.load(Relaxed)),
            (22, this.has_flag(flags::MATCH_SELF)),
        ];
        let roots = [
            Int::class(),
            List::class(),
            Tuple::class(),
            Bytes::class(),
            Str::class(),
            Dict::class(),
            BaseException::class(),
            Type::class(),
        ];
        let ancestry = (24..).zip(roots.map(|root| this.is_subclass_of(root)));
        facts.into_iter().chain(ancestry).map(|(bit, holds)| u64::from(holds) << bit).sum()
    }
}
