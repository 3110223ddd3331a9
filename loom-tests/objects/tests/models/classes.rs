//! Class versions: what a thread has cached is never stale, and never points at a dead attribute.

use pyweft_objects::prelude::*;

use crate::fixture::{Other, Probe, Root, model, race_with, touch};

pub fn new_class(base: &Ref<Type>, t: &mut Thread) -> PyResult<Ref<Type>> {
    let args = [name!("Model").into(), Tuple::of([base.into()]).into(), Dict::new().into()];
    Type::class().as_value().call(&args, t)?.convert(t)
}

#[test]
fn a_lookup_in_a_subclass_follows_a_change_to_its_base() {
    model(|t| {
        let base = new_class(Object::class(), t)?;
        base.set_own_attribute(name!("x"), Some(Probe::watched(false).0), t)?;
        let root = Root::new(new_class(&base, t)?, t);
        let (new, base) = (Probe::watched(false).0, Root::new(base, t));
        let (their_base, their_new) = (base.clone(), Root::new(Probe::holding(new.clone()), t));
        let kept = their_new.clone();
        let other = Other::new(t).alone(|t| _ = (root.get(t), base.get(t), kept.get(t).slot.get()));
        root.get(t).lookup(name!("y"), t);
        let replace = move |_: &Ref<Type>, t: &mut Thread| {
            their_base.get(t).set_own_attribute(name!("x"), their_new.get(t).slot.get(), t).map(drop)
        };
        let look_twice = |class: &Ref<Type>, t: &mut Thread| {
            (0..2).for_each(|_| touch(&class.lookup(name!("x"), t).expect("the attribute stays")));
            Ok(())
        };
        race_with(other, &root, t, replace, look_twice)?;
        assert!(root.get(t).lookup(name!("x"), t).is_some_and(|found| found.is(&new)));
        Ok(())
    });
}

#[test]
fn two_assignments_of_bases_cannot_close_a_cycle() {
    model(|t| {
        let pair = Tuple::of([new_class(Object::class(), t)?.into(), new_class(Object::class(), t)?.into()]);
        let derive = |child: usize| {
            move |pair: &Ref<Tuple>, t: &mut Thread| {
                let (class, base): (&Type, Ref<Type>) =
                    (pair.items()[child].convert(t)?, pair.items()[1 - child].convert(t)?);
                _ = class.set_bases(base.clone(), Tuple::of([base.into()]), t);
                Ok(())
            }
        };
        let root = Root::new(pair.clone(), t);
        let other = Other::new(t).alone(|t| drop(root.get(t).items().to_vec()));
        race_with(other, &root, t, derive(0), derive(1))?;
        let classes = pair.items().iter().filter_map(Value::downcast::<Type>);
        assert_eq!(classes.filter(|class| class.base().is_some_and(|base| base.is_heap_class())).count(), 1);
        Ok(())
    });
}
