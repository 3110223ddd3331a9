//! `_abc`, the machinery of abstract base classes.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use pyweft_objects::builtins::{FrozenSet, Set, is_abstract};
use pyweft_objects::exceptions::AssertionError;
use pyweft_objects::prelude::*;
use pyweft_objects::{WeakRef, class_flags};

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Abc::functions(), t)
}

/// How many registrations the interpreter has seen. Each may turn any "no" into a "yes".
#[derive(Trace, Default)]
struct Registrations(AtomicU64);

/// Weakly held classes, each under its address.
#[derive(Trace)]
struct ClassSet {
    entries: Ref<Dict>,
    /// How many full collections there had been when the dead were last swept out.
    swept_after: AtomicUsize,
}

impl ClassSet {
    fn new() -> ClassSet {
        ClassSet { entries: Dict::new(), swept_after: 0.into() }
    }

    fn contains(&self, class: &Value, t: &mut Thread) -> PyResult<bool> {
        let entry = self.entries.get(&class.id().into(), t)?;
        Ok(entry.is_some_and(|entry| living(&entry, t).is_some_and(|held| held.is(class))))
    }

    fn add(&self, class: &Value, t: &mut Thread) -> PyResult<()> {
        // Dead entries that lingered would count as live memory, and so put the next collection off further each time.
        let collections = t.world().collector.collections.iter().map(|count| count.load(Relaxed)).skip(1).sum();
        if self.swept_after.swap(collections, Relaxed) != collections {
            let dead: Vec<_> = self.entries.items().filter(|(_, entry)| living(entry, t).is_none()).collect();
            for (address, entry) in dead {
                self.entries.remove_if(&address, address.hash(t)?, |present| present.is(&entry), t)?;
            }
        }
        self.entries.insert(class.id(), WeakRef::obtain(WeakRef::class(), class, None, t)?, t).map(drop)
    }

    fn to_set(&self, t: &mut Thread) -> PyResult<Ref<Set>> {
        let set = Set::new();
        self.entries
            .items()
            .try_for_each(|(_, entry)| if living(&entry, t).is_some() { set.add(entry, t) } else { Ok(()) })?;
        Ok(set)
    }
}

fn living(entry: &Value, t: &Thread) -> Option<Value> {
    entry.downcast::<WeakRef>()?.get(t)
}

/// What an abstract class knows about its subclasses.
#[derive(Trace)]
#[class(name = "_abc_data", module = "_abc")]
struct Knowledge {
    registered: ClassSet,
    accepted: ClassSet,
    rejected: ClassSet,
    /// The count of registrations at which `rejected` held.
    rejected_as_of: AtomicU64,
}

impl Knowledge {
    fn of(class: &Value, t: &mut Thread) -> PyResult<Ref<Knowledge>> {
        class.get_attr(name!("_abc_impl"), t)?.into_ref().map_err(|_| type_error("_abc_impl is set to a wrong type"))
    }

    fn rejects(&self, class: &Value, t: &mut Thread) -> PyResult<bool> {
        Ok(self.rejected_as_of.load(SeqCst) == Abc::get_cache_token(t) && self.rejected.contains(class, t)?)
    }

    fn decide(&self, class: &Value, subclass: &Ref<Type>, t: &mut Thread) -> PyResult<bool> {
        let verdict = class.call_method(name!("__subclasshook__"), &[subclass.into()], t)?;
        if !verdict.is_not_implemented() {
            let complaint = "__subclasshook__ must return either False, True, or NotImplemented";
            return verdict.as_bool().ok_or_else(|| Raised::new::<AssertionError>(complaint));
        }
        if class.downcast::<Type>().is_some_and(|class| subclass.is_subclass_of(class)) {
            return Ok(true);
        }
        let registered: Vec<_> = self.registered.entries.items().filter_map(|(_, entry)| living(&entry, t)).collect();
        if subclass.as_value().is_subclass(Tuple::new(registered)?.as_value(), t)? {
            return Ok(true);
        }
        let children = class.call_method(name!("__subclasses__"), &[], t)?;
        children.downcast::<List>().ok_or_else(|| type_error("__subclasses__() must return a list"))?;
        subclass.as_value().is_subclass(children.to_tuple(t)?.as_value(), t)
    }
}

fn abstract_names(class: &Value, t: &mut Thread) -> PyResult<Vec<Value>> {
    let mut names = Vec::new();
    for item in class.get_attr(name!("__dict__"), t)?.call_method(name!("items"), &[], t)?.to_vec(t)? {
        let [name, value] = &item.to_vec(t)?[..] else {
            return Err(type_error("items() returned item which size is not 2"));
        };
        if is_abstract(Some(value.clone()), t)? {
            names.push(name.clone());
        }
    }
    for base in class.get_attr(name!("__bases__"), t)?.to_vec(t)? {
        let Some(inherited) = base.find_attr(name!("__abstractmethods__"), t)? else { continue };
        for name in inherited.to_vec(t)? {
            if is_abstract(class.find_attr(name.as_attribute_name()?, t)?, t)? {
                names.push(name);
            }
        }
    }
    Ok(names)
}

/// `__abc_tpflags__` says whether sequence or mapping patterns match instances.
fn take_pattern_kind(class: &Type, t: &mut Thread) -> PyResult<()> {
    let name = name!("__abc_tpflags__");
    let kind =
        match class.set_own_attribute(name, None, t)?.and_then(|flags| flags.as_i64()).map(|flags| flags >> 5 & 3) {
            Some(1) => class_flags::SEQUENCE,
            Some(2) => class_flags::MAPPING,
            Some(3) => {
                return Err(type_error("__abc_tpflags__ cannot be both Py_TPFLAGS_SEQUENCE and Py_TPFLAGS_MAPPING"));
            }
            _ => return Ok(()),
        };
    class.pattern_kind.store(kind, Relaxed);
    Ok(())
}

fn spread_pattern_kind(root: &Ref<Type>, kind: u32, t: &Thread) {
    let mut work = vec![root.clone()];
    while let Some(class) = work.pop() {
        if class.is_heap_class() && class.pattern_kind.swap(kind, Relaxed) != kind {
            work.extend(class.subclasses(t));
        }
    }
}

struct Abc;

#[functions("_abc")]
impl Abc {
    /// A number that changes whenever any class is registered with an abstract class.
    fn get_cache_token(t: &mut Thread) -> u64 {
        t.state::<Registrations>().0.load(SeqCst)
    }

    fn _abc_init(class: &Value, t: &mut Thread) -> PyResult<()> {
        let names = FrozenSet::from_values(abstract_names(class, t)?, t)?;
        class.set_attr(name!("__abstractmethods__"), names, t)?;
        let rejected_as_of = Abc::get_cache_token(t).into();
        let knowledge = Knowledge {
            registered: ClassSet::new(),
            accepted: ClassSet::new(),
            rejected: ClassSet::new(),
            rejected_as_of,
        };
        class.set_attr(name!("_abc_impl"), Value::new(knowledge), t)?;
        class.downcast::<Type>().map_or(Ok(()), |class| take_pattern_kind(class, t))
    }

    fn _abc_register(class: &Value, subclass: Value, t: &mut Thread) -> PyResult<Value> {
        let registered = subclass.downcast::<Type>().ok_or_else(|| type_error("Can only register classes"))?;
        if subclass.is_subclass(class, t)? {
            return Ok(subclass);
        }
        if class.is_subclass(&subclass, t)? {
            return Err(runtime_error("Refusing to create an inheritance cycle"));
        }
        Knowledge::of(class, t)?.registered.add(&subclass, t)?;
        t.state::<Registrations>().0.fetch_add(1, SeqCst);
        if let Some(kind @ 1..) = class.downcast::<Type>().map(|class| class.pattern_kind.load(Relaxed)) {
            spread_pattern_kind(registered, kind, t);
        }
        Ok(subclass)
    }

    fn _abc_instancecheck(class: &Value, instance: &Value, t: &mut Thread) -> PyResult<Value> {
        let (knowledge, claimed) = (Knowledge::of(class, t)?, instance.get_attr(name!("__class__"), t)?);
        let (is_honest, check) = (claimed.is(&instance.class()), name!("__subclasscheck__"));
        if knowledge.accepted.contains(&claimed, t)? {
            return Ok(Value::TRUE);
        }
        if is_honest && knowledge.rejects(&claimed, t)? {
            return Ok(Value::FALSE);
        }
        let answer = class.call_method(check, &[claimed], t)?;
        if is_honest || answer.is_true(t)? {
            Ok(answer)
        } else {
            class.call_method(check, &[instance.class().into()], t)
        }
    }

    fn _abc_subclasscheck(class: &Value, subclass: &Value, t: &mut Thread) -> PyResult<bool> {
        let candidate = subclass.downcast::<Type>().ok_or_else(|| type_error("issubclass() arg 1 must be a class"))?;
        let (knowledge, token) = (Knowledge::of(class, t)?, Abc::get_cache_token(t));
        if knowledge.accepted.contains(subclass, t)? {
            return Ok(true);
        }
        if knowledge.rejected_as_of.load(SeqCst) < token {
            knowledge.rejected.entries.clear(t)?;
            knowledge.rejected_as_of.store(token, SeqCst);
        } else if knowledge.rejected.contains(subclass, t)? {
            return Ok(false);
        }
        let is_subclass = knowledge.decide(class, candidate, t)?;
        if is_subclass { &knowledge.accepted } else { &knowledge.rejected }.add(subclass, t)?;
        // A registration that came meanwhile may have made this "no" stale.
        if !is_subclass && Abc::get_cache_token(t) != token {
            knowledge.rejected.entries.clear(t)?;
        }
        Ok(is_subclass)
    }

    fn _get_dump(class: &Value, t: &mut Thread) -> PyResult<Value> {
        let known = Knowledge::of(class, t)?;
        Ok((
            known.registered.to_set(t)?,
            known.accepted.to_set(t)?,
            known.rejected.to_set(t)?,
            known.rejected_as_of.load(SeqCst),
        )
            .into())
    }

    fn _reset_registry(class: &Value, t: &mut Thread) -> PyResult<()> {
        Knowledge::of(class, t)?.registered.entries.clear(t)
    }

    fn _reset_caches(class: &Value, t: &mut Thread) -> PyResult<()> {
        let knowledge = Knowledge::of(class, t)?;
        knowledge.accepted.entries.clear(t)?;
        knowledge.rejected.entries.clear(t)
    }
}
