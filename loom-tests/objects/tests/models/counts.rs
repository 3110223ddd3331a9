//! The count word: biased objects die at once, and no reader is left holding a dead one.

use pyweft_objects::prelude::*;
use pyweft_objects::{Handle, WeakRef};

use crate::fixture::{Other, Probe, Root, Turns, model, race, race_with, touch};

fn read_across_a_poll(holder: &Ref<Probe>, t: &mut Thread) -> PyResult<()> {
    let Some(value) = holder.slot.get() else { return Ok(()) };
    touch(&value);
    t.attachment.serve();
    touch(&value);
    Ok(())
}

fn empty(holder: &Ref<Probe>, t: &mut Thread) -> PyResult<()> {
    drop(holder.slot.take(t));
    t.run_cleanup();
    t.attachment.serve();
    Ok(())
}

#[test]
fn an_object_that_nobody_else_reads_dies_with_its_container() {
    model(|t| {
        let (object, fate) = Probe::watched(true);
        let root = Root::new(Probe::holding(Value::from(List::new([object])?)), t);
        let only_poll = |_: &Ref<Probe>, t: &mut Thread| t.poll();
        race(&root, t, only_poll, |holder, t| {
            drop(holder.slot.take(t));
            t.run_cleanup();
            assert!(fate.is_finalized() && fate.is_destroyed());
            Ok(())
        })
    });
}

#[test]
fn a_first_reader_gets_a_live_object_or_nothing() {
    model(|t| {
        let (object, fate) = Probe::watched(false);
        race(&Root::new(Probe::holding(object), t), t, read_across_a_poll, empty)?;
        assert!(fate.is_destroyed());
        Ok(())
    });
}

#[test]
fn a_first_reader_never_gets_an_object_whose_finalizer_has_begun() {
    model(|t| {
        let (object, fate) = Probe::watched(true);
        race(&Root::new(Probe::holding(object), t), t, read_across_a_poll, empty)?;
        assert!(fate.is_finalized() && fate.is_destroyed());
        Ok(())
    });
}

#[test]
fn a_first_reader_outlasts_a_decrement_that_was_deferred_before_it_came() {
    model(|t| {
        let (object, fate) = Probe::watched(false);
        let (extra, root) = (Handle::new(object.clone(), t), Root::new(Probe::holding(object), t));
        let other = Other::new(t).alone(|t| drop(root.get(t)));
        let other = other
            .start(move |_| {
                drop(extra);
                Ok(())
            })
            .join();
        race_with(other, &root, t, read_across_a_poll, empty)?;
        assert!(fate.is_destroyed());
        Ok(())
    });
}

#[test]
fn a_reference_moved_into_a_dying_object_outlives_a_reader_of_its_old_slot() {
    model(|t| {
        let ((moved, fate), (dying, _)) = (Probe::watched(false), Probe::watched(false));
        let (source, current) = (Root::new(Probe::holding(moved), t), Root::new(Probe::holding(dying), t));
        let read_all = |t: &mut Thread| _ = (source.get(t).slot.get(), current.get(t).slot.get());
        let (mover, reader) = (Other::new(t).alone(read_all), Other::new(t));
        let turns = Turns::default();
        let (mover_needs, reader_needs) =
            ((source.clone(), current.clone(), turns.clone()), (source.clone(), turns.clone()));
        let others = pyweft_loom_memory::watch(|| {
            let mover = mover.start(move |t| {
                let (source, current, turns) = mover_needs;
                let dying: Ref<Probe> = turns.take(0, || current.get(t).slot.get_as().unwrap());
                turns.take(3, || {
                    dying.slot.replace(source.get(t).slot.take(t), t);
                    drop(dying);
                    t.attachment.drain();
                });
                Ok(())
            });
            let reader = reader.start(move |t| {
                let (source, turns) = reader_needs;
                let held = turns.take(2, || {
                    t.attachment.drain();
                    source.get(t).slot.get().unwrap()
                });
                turns.take(5, || touch(&held));
                Ok(())
            });
            turns.take(1, || {
                // The weak reference makes the drop urgent, so that an epoch begins here.
                let dying = current.get(t).slot.take(t).unwrap();
                let _weak = WeakRef::create(WeakRef::class(), &dying, None, t);
                drop(dying);
                t.attachment.drain();
            });
            turns.take(4, || t.attachment.drain());
            (mover.join(), reader.join())
        });
        t.attachment.drain();
        assert!(fate.is_destroyed());
        drop(others);
        Ok(())
    });
}

#[test]
fn a_published_object_is_whole_and_locks_for_its_first_reader() {
    model(|t| {
        let (root, list) = (Root::new(Probe::holding(None), t), List::empty());
        let push_if_there = |holder: &Ref<Probe>, t: &mut Thread| {
            holder.slot.get_as::<List>().map_or(Ok(()), |list| list.push(1, t).map(|()| holder.slot.set(true, t)))
        };
        race(&root, t, push_if_there, |holder, t| {
            holder.slot.set(&list, t);
            list.push(2, t)
        })?;
        assert_eq!(list.len(), 1 + usize::from(root.get(t).slot.get_or_none().as_bool().is_some()));
        Ok(())
    });
}

#[test]
fn a_weak_reference_gives_a_live_object_or_nothing() {
    model(|t| {
        let (object, fate) = Probe::watched(false);
        let weak = Root::new(WeakRef::create(WeakRef::class(), &object, None, t)?, t);
        let load = |weak: &Ref<WeakRef>, t: &mut Thread| {
            weak.get(t).iter().for_each(touch);
            Ok(())
        };
        race(&weak, t, load, |_, _| {
            drop(object);
            Ok(())
        })?;
        assert!(fate.is_destroyed() && weak.get(t).get(t).is_none());
        Ok(())
    });
}

#[test]
fn interning_gives_a_live_string_while_its_twin_dies() {
    model(|t| {
        let first = Str::intern_object(&Str::new("a name from data")?, t)?;
        let intern_twice = |_: &Ref<Probe>, t: &mut Thread| {
            let (one, two) = (Str::new("a name from data")?, Str::new("a name from data")?);
            let (one, two) = (Str::intern_object(&one, t)?, Str::intern_object(&two, t)?);
            assert!(one.is(&two));
            Ok(())
        };
        race(&Root::new(Probe::holding(None), t), t, intern_twice, |_, _| {
            drop(first);
            Ok(())
        })
    });
}
