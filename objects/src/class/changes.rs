//! Changing a class: its attributes, its bases and its method resolution order.

use std::sync::atomic::Ordering::Relaxed;

use super::HeapClass;
use crate::Interned;
use crate::cells::MOST_INLINE_ATTRIBUTES;
use crate::prelude::*;

impl Type {
    fn changeable(&self) -> PyResult<&HeapClass> {
        self.as_heap_class().ok_or_else(|| type_error(format!("cannot change immutable type '{}'", self.full_name())))
    }

    fn refresh_finalizers(&self, t: &Thread) {
        let mut work = vec![self.as_object().clone()];
        while let Some(class) = work.pop() {
            let has_finalizer = class.find_in_mro(|class| class.own_attribute(name!("__del__"))).is_some();
            if class.has_finalizer.swap(has_finalizer, Relaxed) != has_finalizer {
                work.extend(class.subclasses(t));
            }
        }
    }

    /// `mro` must hold only classes. `None` leaves the class unfinished.
    pub fn set_mro(&self, mro: Option<Ref<Tuple>>, t: &mut Thread) -> PyResult<()> {
        let class = self.changeable()?;
        t.world().classes.change(self, true, || class.mro.replace(mro.map(Value::from), t));
        self.refresh_finalizers(t);
        Ok(())
    }

    /// `bases` must hold only classes, `base` among them. The layout stays as it is.
    pub fn set_bases(&self, base: Ref<Type>, bases: Ref<Tuple>, t: &mut Thread) -> PyResult<()> {
        let class = self.changeable()?;
        // The check shares a lock with the change, so that two assignments cannot each close half of a cycle.
        let replaced = t.world().classes.change(self, true, || {
            (!self.is_ancestor_of_any(&bases)).then(|| {
                let old = (class.base.replace(Some(base.into()), t), class.bases.replace(Some(bases.into()), t));
                t.world().classes.list_under_bases(self);
                old
            })
        });
        replaced.map(drop).ok_or_else(|| type_error("a __bases__ item causes an inheritance cycle"))
    }

    /// Whether following `__bases__` from one of `classes` leads to this class, whatever their orders say.
    fn is_ancestor_of_any(&self, classes: &Ref<Tuple>) -> bool {
        let (mut work, mut seen) = (vec![classes.clone()], foldhash::HashSet::default());
        while let Some(classes) = work.pop() {
            if classes.items().iter().any(|class| class.is(self.as_object())) {
                return true;
            }
            let unseen = classes.items().iter().filter(|class| seen.insert(class.id()));
            work.extend(unseen.filter_map(Value::downcast::<Type>).map(|class| class.bases()));
        }
        false
    }

    /// Sets or removes an entry of the class's own namespace, and gives back what was there.
    pub fn set_own_attribute(&self, name: &Ref<Str>, value: Option<Value>, t: &mut Thread) -> PyResult<Option<Value>> {
        let class = self.changeable()?;
        let old = t
            .world()
            .classes
            .change(self, name.as_bytes().starts_with(b"__"), || class.namespace.put_name(name, value))?;
        if name.as_bytes() == b"__del__" {
            self.refresh_finalizers(t);
        }
        Ok(old)
    }

    /// Gives instances a slot for `name`, if they can have one more, and says which.
    pub(crate) fn add_inline_attribute(&self, name: Ref<Str>, t: &Thread) -> Option<usize> {
        let class = self.as_heap_class().filter(|_| self.has_inline_attributes())?;
        if class.inline_count.load(Relaxed) == MOST_INLINE_ATTRIBUTES {
            return None;
        }
        let place = t.world().classes.change(self, false, || {
            let own = || Interned::new(name.clone(), t);
            let place =
                class.inline_names.iter().position(|slot| slot.get_or_init(own).as_bytes() == name.as_bytes())?;
            class.inline_count.fetch_max(place + 1, Relaxed);
            Some(place)
        });
        Some(self.layout.fixed_slots() + place?)
    }
}
