//! A class's bases: which of them lays out its instances, and in which order they are searched.

use crate::builtins::Member;
use crate::class::flags;
use crate::prelude::*;

/// The nearest class that added something to what instances hold.
fn solid_base(class: &Ref<Type>) -> Ref<Type> {
    let mut solid = class.clone();
    while let Some(base) = solid.base()
        && base.payload_class().is(solid.payload_class())
        && base.member_count() == solid.member_count()
    {
        solid = base;
    }
    solid
}

fn extends(class: &Ref<Type>, ancestor: &Ref<Type>) -> bool {
    std::iter::successors(Some(class.clone()), |class| class.base()).any(|class| class.is(ancestor))
}

/// The base whose layout includes those of all the others.
pub fn best_base(bases: &Tuple) -> PyResult<Ref<Type>> {
    let mut best: Option<&Ref<Type>> = None;
    for base in bases.items() {
        let base = base.downcast::<Type>().ok_or_else(|| type_error("bases must be types"))?;
        if !base.has_flag(flags::SUBCLASSABLE) {
            return Err(type_error(format!("type '{}' is not an acceptable base type", base.full_name())));
        }
        match best.map(|best| (solid_base(best), solid_base(base))) {
            Some((winner, candidate)) if extends(&winner, &candidate) => {}
            Some((winner, candidate)) if !extends(&candidate, &winner) => {
                return Err(type_error("multiple bases have instance lay-out conflict"));
            }
            _ => best = Some(base),
        }
    }
    Ok(best.unwrap_or(Object::class()).clone())
}

fn shown(class: &Value, t: &mut Thread) -> PyResult<String> {
    let name = class.find_attr(name!("__name__"), t)?.and_then(|name| name.into_ref().ok());
    Ok(name.map_or_else(|| class.repr(t), Ok)?.to_string())
}

/// The C3 order.
pub fn linearize(class: &Ref<Type>, t: &mut Thread) -> PyResult<Vec<Value>> {
    let bases = class.bases();
    let order_of = |base: &Ref<Type>| {
        base.mro().ok_or_else(|| type_error(format!("Cannot extend an incomplete type '{}'", base.full_name())))
    };
    let orders = bases.items().iter().filter_map(Value::downcast).map(order_of).collect::<PyResult<Vec<_>>>()?;
    let mut merged = vec![class.to_value()];
    if let [only] = &orders[..] {
        merged.extend_from_slice(only.items());
        return Ok(merged);
    }
    for (index, base) in bases.items().iter().enumerate() {
        t.poll()?;
        if bases.items()[index + 1..].iter().any(|later| later.is(base)) {
            return Err(type_error(format!("duplicate base class {}", shown(base, t)?)));
        }
    }
    let mut rests: Vec<&[Value]> = orders.iter().chain([&bases]).map(|order| order.items()).collect();
    loop {
        t.poll()?;
        rests.retain(|rest| !rest.is_empty());
        let is_free = |head: &&Value| !rests.iter().any(|rest| rest[1..].iter().any(|later| later.is(head)));
        let Some(next) = rests.iter().map(|rest| &rest[0]).find(is_free) else { break };
        merged.push(next.clone());
        rests.iter_mut().filter(|rest| rest[0].is(next)).for_each(|rest| *rest = &rest[1..]);
    }
    if rests.is_empty() {
        return Ok(merged);
    }
    let mut names = Vec::new();
    for (index, rest) in rests.iter().enumerate() {
        if !rests[..index].iter().any(|earlier| earlier[0].is(&rest[0])) {
            names.push(shown(&rest[0], t)?);
        }
    }
    Err(type_error(format!("Cannot create a consistent method resolution order (MRO) for bases {}", names.join(", "))))
}

fn order_from_metaclass(class: &Ref<Type>, t: &mut Thread) -> PyResult<Ref<Tuple>> {
    if class.as_value().is_exactly::<Type>() {
        return Tuple::new(linearize(class, t)?);
    }
    let order =
        class.as_value().call_special(name!("mro"), &[], t)?.ok_or_else(|| attribute_error("mro"))?.to_tuple(t)?;
    if order.items().is_empty() {
        return Err(type_error("type MRO must not be empty"));
    }
    for ancestor in order.items() {
        let Some(ancestor) = ancestor.downcast::<Type>() else {
            return Err(type_error(format!("mro() returned a non-class ('{}')", ancestor.type_name())));
        };
        if !extends(class, &solid_base(ancestor)) {
            return Err(type_error(format!("mro() returned base with unsuitable layout ('{}')", ancestor.full_name())));
        }
    }
    Ok(order)
}

/// Computes and sets the order. Says no if a metaclass's `mro` has meanwhile set another.
pub fn refresh_order(class: &Ref<Type>, t: &mut Thread) -> PyResult<bool> {
    let before = Value::from(class.mro());
    let order = order_from_metaclass(class, t)?;
    if !Value::from(class.mro()).is(&before) {
        return Ok(false);
    }
    class.set_mro(Some(order), t).map(|()| true)
}

/// A class, the order that it had, and the one that it was given.
type Reordering = (Ref<Type>, Option<Ref<Tuple>>, Value);

fn refresh_descendants(class: &Ref<Type>, done: &mut Vec<Reordering>, t: &mut Thread) -> PyResult<()> {
    t.check_stack(" while assigning __bases__")?;
    t.poll()?;
    let before = class.mro();
    if !refresh_order(class, t)? {
        return Ok(());
    }
    done.push((class.clone(), before, class.mro().into()));
    class.subclasses(t).iter().try_for_each(|subclass| refresh_descendants(subclass, done, t))
}

/// The names of the members that the class's own `__slots__` made, in the order of their places.
fn slot_names(class: &Ref<Type>) -> PyResult<Vec<Vec<u8>>> {
    let own_name = |(_, value): (Value, Value)| {
        Member::behind(&value).filter(|member| member.owner.is(class)).map(|member| member.name.as_bytes().to_vec())
    };
    let mut names: Vec<_> = class.namespace()?.items().filter_map(own_name).collect();
    names.sort();
    Ok(names)
}

/// Whether instances of the two hold the same things, as those of siblings with the same `__slots__` do.
fn hold_the_same(first: &Ref<Type>, second: &Ref<Type>) -> PyResult<bool> {
    let (first, second) = (solid_base(first), solid_base(second));
    let are_siblings =
        first.is_heap_class() && second.is_heap_class() && Value::from(first.base()).is(&Value::from(second.base()));
    Ok(first.is(&second)
        || (are_siblings
            && first.member_count() == second.member_count()
            && slot_names(&first)? == slot_names(&second)?))
}

/// Fails unless `new` can take the place of `old` as the `attribute` of something.
pub fn check_interchangeable(old: &Ref<Type>, new: &Ref<Type>, attribute: &str) -> PyResult<()> {
    let (old_name, new_name) = (old.full_name(), new.full_name());
    if old.has_flag(flags::TRACKED) != new.has_flag(flags::TRACKED) {
        return Err(type_error(format!("{attribute} assignment: '{new_name}' deallocator differs from '{old_name}'")));
    }
    let alike = flags::DICT | flags::WEAKREFS;
    if old.layout.flags & alike != new.layout.flags & alike || !hold_the_same(old, new)? {
        return Err(type_error(format!(
            "{attribute} assignment: '{new_name}' object layout differs from '{old_name}'"
        )));
    }
    Ok(())
}

/// `class.__bases__ = bases`.
pub fn assign_bases(class: &Ref<Type>, bases: &Value, t: &mut Thread) -> PyResult<()> {
    let interpreter = std::sync::Arc::clone(t.interpreter());
    t.atomically([Some(&interpreter.data().classes.hierarchy)], |t| replace_bases(class, bases, t))
}

fn replace_bases(class: &Ref<Type>, bases: &Value, t: &mut Thread) -> PyResult<()> {
    let name = class.full_name();
    let Some(bases) = bases.downcast::<Tuple>() else {
        return Err(type_error(format!("can only assign tuple to {name}.__bases__, not {}", bases.type_name())));
    };
    if bases.items().is_empty() {
        return Err(type_error(format!("can only assign non-empty tuple to {name}.__bases__, not ()")));
    }
    for base in bases.items() {
        let Some(base) = base.downcast::<Type>() else {
            return Err(type_error(format!("{name}.__bases__ must be tuple of classes, not '{}'", base.type_name())));
        };
        if base.is_subclass_of(class) || extends(base, class) {
            return Err(type_error("a __bases__ item causes an inheritance cycle"));
        }
    }
    let (base, old_base, old_bases) =
        (best_base(bases)?, class.base().unwrap_or_else(|| Object::class().clone()), class.bases());
    check_interchangeable(&old_base, &base, "__bases__")?;
    class.set_bases(base, bases.clone(), t)?;
    let mut done = Vec::new();
    let outcome = refresh_descendants(class, &mut done, t);
    if outcome.is_err() {
        for (class, before, after) in done.into_iter().rev() {
            if Value::from(class.mro()).is(&after) {
                class.set_mro(before, t)?;
            }
        }
        if class.bases().is(bases) {
            class.set_bases(old_base, old_bases, t)?;
        }
    }
    outcome
}
