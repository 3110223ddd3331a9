//! `type.__new__`.

use std::sync::atomic::Ordering::Relaxed;

use super::inheritance::{best_base, refresh_order};
use crate::builtins::{Cell, ClassMethod, Member, StaticMethod, Super};
use crate::class::{NewClass, flags};
use crate::exceptions::RuntimeWarning;
use crate::prelude::*;
use crate::text::unicode::is_identifier;
use crate::{Builtin, WeakRef};

/// The one among `metaclass` and the bases' metaclasses that derives from all the others.
pub fn most_derived_metaclass(metaclass: &Ref<Type>, bases: &[Value]) -> PyResult<Ref<Type>> {
    bases.iter().map(Value::class).try_fold(metaclass.clone(), |winner, candidate| match () {
        () if winner.is_subclass_of(&candidate) => Ok(winner),
        () if candidate.is_subclass_of(&winner) => Ok(candidate),
        () => Err(type_error(
            "metaclass conflict: the metaclass of a derived class must be a (non-strict) subclass of the metaclasses \
             of all its bases",
        )),
    })
}

fn argument<T: Payload>(args: &[Value], index: usize) -> PyResult<&Ref<T>> {
    args[index].downcast().ok_or_else(|| {
        let given = if args[index].is_none() { "None".to_owned() } else { args[index].type_name() };
        type_error(format!("type.__new__() argument {} must be {}, not {given}", index + 1, T::class().name()))
    })
}

pub(super) fn check_name(name: &Str) -> PyResult<()> {
    if name.to_str()?.contains('\0') { Err(value_error("type name must not contain null characters")) } else { Ok(()) }
}

/// What a class's instances get beyond what its base gives them.
struct Additions {
    members: Vec<Ref<Str>>,
    flags: u32,
}

fn mangled(class: &Str, name: &Str) -> PyResult<Ref<Str>> {
    let (mut class, name) = (class.as_bytes(), name.as_bytes());
    while let [b'_', rest @ ..] = class {
        class = rest;
    }
    let is_private = name.starts_with(b"__") && !name.ends_with(b"__") && !class.is_empty();
    if is_private { Str::concatenate(&[b"_", class, name]) } else { Str::concatenate(&[name]) }
}

fn additions(name: &Str, base: &Type, bases: &Tuple, namespace: &Dict, t: &mut Thread) -> PyResult<Additions> {
    let varies_in_size = base.has_variable_size();
    let possible = (flags::DICT | if varies_in_size { 0 } else { flags::WEAKREFS }) & !base.layout.flags;
    let possible = if base.payload_class().is(Type::class()) { 0 } else { possible };
    let Some(slots) = namespace.get_name(name!("__slots__")) else {
        return Ok(Additions { members: Vec::new(), flags: possible });
    };
    let slots = if slots.is_a::<Str>() { vec![slots] } else { slots.to_vec(t)? };
    if varies_in_size && !slots.is_empty() {
        return Err(type_error(format!("nonempty __slots__ not supported for subtype of '{}'", base.full_name())));
    }
    let mut added = Additions { members: Vec::new(), flags: 0 };
    for slot in &slots {
        let refusal = || type_error(format!("__slots__ items must be strings, not '{}'", slot.type_name()));
        let slot = slot.downcast::<Str>().ok_or_else(refusal)?;
        if !is_identifier(slot.as_text())? {
            return Err(type_error("__slots__ must be identifiers"));
        }
        let flag = match slot.as_bytes() {
            b"__dict__" => flags::DICT,
            b"__weakref__" => flags::WEAKREFS,
            _ => {
                added.members.push(mangled(name, slot)?);
                continue;
            }
        };
        if possible & !added.flags & flag == 0 {
            return Err(type_error(format!("{slot} slot disallowed: we already got one")));
        }
        added.flags |= flag;
    }
    for member in &added.members {
        let is_consumed = matches!(member.as_bytes(), b"__qualname__" | b"__classcell__" | b"__classdictcell__");
        if !is_consumed && namespace.get_name(member).is_some() {
            return Err(value_error(format!(
                "{} in __slots__ conflicts with class variable",
                member.as_value().repr(t)?
            )));
        }
    }
    added.members.sort_by(|first, second| first.as_bytes().cmp(second.as_bytes()));
    let of_bases =
        bases.items().iter().filter_map(Value::downcast::<Type>).fold(0, |all, base| all | base.layout.flags);
    added.flags |= of_bases & possible;
    Ok(added)
}

/// Makes the functions that are static or class methods without saying so into what they are.
fn wrap_implicit_methods(namespace: &Dict, t: &mut Thread) -> PyResult<()> {
    for name in [name!("__new__"), name!("__init_subclass__"), name!("__class_getitem__")] {
        if let Some(function) = namespace.get_name(name).filter(|found| found.class_data().has_flag(flags::BINDS_SELF))
        {
            let function = Slot::new(function);
            let is_static = name.as_bytes() == b"__new__";
            let wrapped =
                if is_static { Value::new(StaticMethod { function }) } else { Value::new(ClassMethod { function }) };
            namespace.insert(name, wrapped, t)?;
        }
    }
    Ok(())
}

fn take_cell(namespace: &Dict, name: Name, t: &mut Thread) -> PyResult<Option<Ref<Cell>>> {
    let Some(cell) = namespace.remove(name.as_value(), t)? else { return Ok(None) };
    cell.into_ref().map(Some).or_else(|other| {
        Err(type_error(format!("{name} must be a nonlocal cell, not {}", other.class().as_value().repr(t)?)))
    })
}

pub(super) fn new_class(metaclass: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
    let given = args.positional();
    if given.len() != 3 {
        return Err(type_error(format!("type.__new__() takes exactly 3 arguments ({} given)", given.len())));
    }
    let (name, bases, body) = (argument::<Str>(given, 0)?, argument::<Tuple>(given, 1)?, argument::<Dict>(given, 2)?);
    for base in bases.items().iter().filter(|base| base.downcast::<Type>().is_none()) {
        if base.find_attr(name!("__mro_entries__"), t)?.is_some() {
            return Err(type_error("type() doesn't support MRO entry resolution; use types.new_class()"));
        }
    }
    let winner = most_derived_metaclass(metaclass, bases.items())?;
    if !winner.is(metaclass) && !winner.inherits(name!("__new__"), Type::class(), t) {
        let new = winner.as_value().get_attr(name!("__new__"), t)?;
        return args.after(winner.as_value(), |args| new.call_with(args, t));
    }
    let bases = if bases.items().is_empty() { Tuple::of([Object::class().into()]) } else { bases.clone() };
    let class = assemble(&winner, name, bases, body, t)?;
    tell_attributes_their_names(&class, t)?;
    let keywords = Args::new(&args.values()[3..], args.names());
    Super::lookup(class.as_value(), class.as_value(), name!("__init_subclass__"), t)?.call(
        class.as_value(),
        keywords,
        t,
    )?;
    Ok(class.into())
}

fn assemble(
    metaclass: &Type,
    name: &Ref<Str>,
    bases: Ref<Tuple>,
    body: &Ref<Dict>,
    t: &mut Thread,
) -> PyResult<Ref<Type>> {
    let base = best_base(&bases)?;
    let namespace = match body.as_value().is_exactly::<Dict>() {
        true => body.duplicate(t)?,
        false => Dict::class().as_value().call1(body.as_value(), t)?.convert(t)?,
    };
    let added = additions(name, &base, &bases, &namespace, t)?;
    check_name(name)?;
    if namespace.get_name(name!("__module__")).is_none()
        && let Some(module) = t.globals(0).and_then(|globals| globals.get_name(name!("__name__")))
    {
        namespace.insert(name!("__module__"), module, t)?;
    }
    let qualified_name =
        namespace.remove(name!("__qualname__").as_value(), t)?.map_or(Ok(name.clone()), Value::into_ref);
    let qualified_name = qualified_name
        .map_err(|other| type_error(format!("type __qualname__ must be a str, not {}", other.type_name())))?;
    namespace
        .get_name(name!("__doc__"))
        .as_ref()
        .and_then(Value::downcast::<Str>)
        .map(|doc| doc.to_str())
        .transpose()?;
    wrap_implicit_methods(&namespace, t)?;
    let class_cell = take_cell(&namespace, name!("__classcell__"), t)?;
    let namespace_cell = take_cell(&namespace, name!("__classdictcell__"), t)?;
    let first_member = base.member_count();
    let (members, flags) = (added.members.len(), added.flags | flags::SUBCLASSABLE);
    let parts =
        NewClass { name: name.clone(), qualified_name, base, bases, namespace: namespace.clone(), members, flags };
    let class = Type::create(metaclass, parts, t)?;
    class_cell.inspect(|cell| cell.contents.set(&class, t));
    namespace_cell.inspect(|cell| cell.contents.set(&namespace, t));

    let mut add_default = |name: &Ref<Str>, value: Value| match namespace.get_name(name) {
        None => class.set_own_attribute(name, Some(value), t).map(drop),
        Some(_) => Ok(()),
    };
    for (index, name) in (first_member..).zip(&added.members) {
        add_default(name, Builtin::for_member(Member { owner: class.clone(), name: name.clone(), index })?)?;
    }
    let descriptors = [(flags::DICT, name!("__dict__")), (flags::WEAKREFS, name!("__weakref__"))];
    for ((flag, name), getter) in descriptors.into_iter().zip(Object::instance_parts()) {
        if added.flags & flag != 0 {
            add_default(name, Builtin::adopted_by(getter.payload(), &class)?)?;
        }
    }
    add_default(name!("__doc__"), Value::NONE)?;
    if namespace.get_name(name!("__eq__")).is_some() {
        add_default(name!("__hash__"), Value::NONE)?;
    }

    refresh_order(&class, t)?;
    let kind_of = |ancestor: &Type| Some(ancestor.pattern_kind.load(Relaxed)).filter(|kind| *kind != 0);
    class.pattern_kind.store(0, Relaxed);
    class.pattern_kind.store(class.find_in_mro(kind_of).unwrap_or(0), Relaxed);
    if namespace.items().any(|(key, _)| key.downcast::<Str>().is_none()) {
        t.warn::<RuntimeWarning>(format!("non-string key in the __dict__ of class {name}"))?;
    }
    Ok(class)
}

fn tell_attributes_their_names(class: &Ref<Type>, t: &mut Thread) -> PyResult<()> {
    let namespace = class.namespace()?;
    let interested: Vec<_> =
        namespace.items().filter(|(_, value)| value.has_special(name!("__set_name__"), t)).collect();
    for (name, value) in interested {
        let Some(tell) = value.get_special(name!("__set_name__"), t)? else { continue };
        if let Err(raised) = tell.call2(class.as_value(), &name, t) {
            let (kind, name, class) = (value.type_name(), name.repr(t)?, class.full_name());
            return Err(
                raised.with_note(format!("Error calling __set_name__ on '{kind}' instance {name} in '{class}'"), t)
            );
        }
    }
    Ok(())
}

impl Type {
    /// Whether CPython keeps instances' items where further fields would go.
    pub(super) fn has_variable_size(&self) -> bool {
        [Int::class(), Tuple::class(), Bytes::class(), Type::class()]
            .iter()
            .any(|class| self.payload_class().is(*class))
    }
}

/// The `__dict__` of the native class that the instance is built on, which has the last word.
fn native_dict_descriptor(instance: &Value, t: &mut Thread) -> Option<Ref<Builtin>> {
    instance.class().payload_class().lookup(name!("__dict__"), t)?.into_ref().ok()
}

/// Not `object`'s own attributes: each class that gives its instances these parts adopts them.
/// Their descriptions are part of the `help` of every class, so they are the ones that programs expect.
#[methods(instance_parts)]
impl Object {
    /// dictionary for instance variables
    #[getter]
    fn __dict__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        match native_dict_descriptor(this, t) {
            Some(native) => Builtin::get(&native, Some(this), this.class().as_value(), t),
            None => this.dict_attribute(t).map(Value::from),
        }
    }

    #[setter]
    #[rename("__dict__")]
    fn set_dict(this: &Value, dict: Option<&Value>, t: &mut Thread) -> PyResult<()> {
        if let Some(native) = native_dict_descriptor(this, t) {
            return Builtin::set(&native, this, dict, t);
        }
        this.dict_attribute(t)?;
        this.set_dict_attribute(dict.or(Some(Dict::new().as_value())), t)
    }

    /// list of weak references to the object
    #[getter]
    fn __weakref__(this: &Value, t: &mut Thread) -> Option<Value> {
        WeakRef::listed_for(this, t).into_iter().next()
    }
}
