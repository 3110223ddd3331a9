//! `_thread._local`: an object whose attributes each thread sees for itself.
//!
//! The object owns every thread's namespace, so a cycle through one is collected. A thread remembers the objects
//! weakly, to take its namespaces out of them when it ends.

use pyweft_objects::WeakRef;
use pyweft_objects::prelude::*;

/// Attributes that belong to the thread that set them.
#[derive(Trace)]
#[class(name = "_local", module = "_thread", subclassable, weakrefs, methods)]
pub(super) struct Local {
    /// From thread ids to dictionaries.
    namespaces: Ref<Dict>,
    /// For `__init__`, which runs again on each thread.
    args: Ref<Tuple>,
    keywords: Ref<Dict>,
}

/// The objects in which this thread has a namespace.
#[derive(Default)]
struct Visited(Vec<Ref<WeakRef>>);

fn own_key(t: &Thread) -> Value {
    t.attachment.state().id().into()
}

fn remove_namespaces(t: &mut Thread) {
    for weak in std::mem::take(&mut t.local::<Visited>().0) {
        remove_namespace(&weak, &own_key(t), t);
    }
}

fn remove_namespace(weak: &WeakRef, key: &Value, t: &mut Thread) {
    if let Some(local) = weak.get(t).and_then(|local| local.into_ref::<Local>().ok()) {
        // Only memory can run out here, and then the namespace goes with the object.
        _ = local.namespaces.remove(key, t);
    }
}

/// Keeps a thread's namespaces past the end of its job, for the next thread that takes its id.
#[derive(Trace)]
#[class(name = "suspended_locals", module = "_thread", finalize_if = SuspendedLocals::is_abandoned, methods)]
pub struct SuspendedLocals {
    key: Value,
    /// The thread's [`Visited`] as a tuple, until it is resumed.
    visited: Slot,
}

impl SuspendedLocals {
    /// `None` if the thread has no namespaces.
    pub fn take(t: &mut Thread) -> PyResult<Option<Value>> {
        let Some(Visited(visited)) = t.existing_local().filter(|it: &&Visited| !it.0.is_empty()) else {
            return Ok(None);
        };
        let mut values = Vec::new();
        visited.iter().try_for_each(|weak| memory::push(&mut values, weak.as_value().clone()))?;
        let visited = Slot::new(Tuple::from_slice(&values)?);
        t.local::<Visited>().0.clear();
        Ok(Some(Value::new(SuspendedLocals { key: own_key(t), visited })))
    }

    pub fn resume(&self, t: &mut Thread) -> PyResult<()> {
        let Some(visited) = self.visited.get_as::<Tuple>() else { return Ok(()) };
        t.at_exit(remove_namespaces);
        for weak in visited.items().iter().filter_map(Value::downcast::<WeakRef>) {
            memory::push(&mut t.local::<Visited>().0, weak.clone())?;
        }
        self.visited.take(t);
        Ok(())
    }

    fn is_abandoned(this: &Ref<Self>) -> bool {
        !this.visited.is_empty()
    }
}

#[methods]
impl SuspendedLocals {
    fn __del__(&self, t: &mut Thread) {
        let Some(visited) = self.visited.get_as::<Tuple>() else { return };
        for weak in visited.items().iter().filter_map(Value::downcast::<WeakRef>) {
            remove_namespace(weak, &self.key, t);
        }
    }
}

fn is_data_descriptor(attribute: &Value, t: &mut Thread) -> bool {
    attribute.has_special(name!("__set__"), t) || attribute.has_special(name!("__delete__"), t)
}

fn is_dict_name(name: &Str) -> bool {
    name.as_bytes() == b"__dict__"
}

impl Local {
    fn add_namespace(this: &Ref<Self>, t: &mut Thread) -> PyResult<Ref<Dict>> {
        let weak = WeakRef::create(WeakRef::class(), this.as_value(), None, t)?;
        let mut visited = std::mem::take(&mut t.local::<Visited>().0);
        if visited.is_empty() {
            t.at_exit(remove_namespaces);
        } else if visited.len() == visited.capacity() {
            visited.retain(|weak| weak.get(t).is_some());
            // With room to spare, the next search for dead ones is a long way off.
            let count = visited.len();
            _ = memory::reserve(&mut visited, count);
        }
        let pushed = memory::push(&mut visited, weak);
        t.local::<Visited>().0 = visited;
        pushed?;
        let namespace = Dict::new();
        this.namespaces.insert(own_key(t), &namespace, t).map(|_| namespace)
    }

    fn namespace(this: &Ref<Self>, t: &mut Thread) -> PyResult<Ref<Dict>> {
        if let Some(namespace) = this.namespaces.get(&own_key(t), t)?.and_then(|found| found.into_ref().ok()) {
            return Ok(namespace);
        }
        let namespace = Local::add_namespace(this, t)?;
        if let Some(init) = own_init(&this.as_value().class(), t) {
            let init = init.bind(Some(this.as_value()), this.as_value().class().as_value(), t);
            if let Err(raised) = init.and_then(|init| init.call_unpacked(this.args.items(), Some(&this.keywords), t)) {
                this.namespaces.remove(&own_key(t), t)?;
                return Err(raised);
            }
        }
        Ok(namespace)
    }

    fn assign(this: &Ref<Self>, name: &Value, value: Option<Value>, t: &mut Thread) -> PyResult<()> {
        let (name, namespace) = (name.as_attribute_name()?, Local::namespace(this, t)?);
        if is_dict_name(name) {
            let class = this.as_value().type_name();
            return Err(attribute_error(format!("'{class}' object attribute '__dict__' is read-only")));
        }
        if this.as_value().class().lookup(name, t).is_some_and(|found| is_data_descriptor(&found, t)) {
            return this.as_value().assign_plain_attr(name, value, t);
        }
        match value {
            Some(value) => namespace.insert(name, value, t).map(drop),
            None => namespace.remove(name.as_value(), t)?.map(drop).ok_or_else(|| missing(this, name)),
        }
    }
}

/// The class's `__init__`, unless that is `object`'s.
fn own_init(class: &Type, t: &mut Thread) -> Option<Value> {
    let inherited = Object::class().lookup(name!("__init__"), t);
    class.lookup(name!("__init__"), t).filter(|init| inherited.is_none_or(|inherited| !init.is(&inherited)))
}

fn missing(this: &Ref<Local>, name: &Ref<Str>) -> Raised {
    let message = format!("'{}' object has no attribute '{name}'", this.as_value().type_name());
    exceptions::missing_attribute(this.as_value(), name, message)
}

#[methods]
impl Local {
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Self>> {
        if !args.is_empty() && own_init(class, t).is_none() {
            return Err(type_error("Initialization arguments are not supported"));
        }
        let (args, keywords) = (Tuple::from_slice(args.positional())?, args.keywords().to_dict(t)?);
        let this = Ref::with_class(class, Local { namespaces: Dict::new(), args, keywords })?;
        Local::add_namespace(&this, t).map(|_| this)
    }

    fn __getattribute__(this: &Ref<Self>, name: &Value, t: &mut Thread) -> PyResult<Value> {
        let (name, namespace) = (name.as_attribute_name()?, Local::namespace(this, t)?);
        if is_dict_name(name) {
            return Ok(namespace.into());
        }
        let class = this.as_value().class().clone();
        let in_class = class.lookup(name, t);
        if !in_class.as_ref().is_some_and(|found| is_data_descriptor(found, t))
            && let Some(own) = namespace.get(name.as_value(), t)?
        {
            return Ok(own);
        }
        in_class.ok_or_else(|| missing(this, name))?.bind(Some(this.as_value()), class.as_value(), t)
    }

    fn __setattr__(this: &Ref<Self>, name: &Value, value: Value, t: &mut Thread) -> PyResult<()> {
        Local::assign(this, name, Some(value), t)
    }

    fn __delattr__(this: &Ref<Self>, name: &Value, t: &mut Thread) -> PyResult<()> {
        Local::assign(this, name, None, t)
    }
}
