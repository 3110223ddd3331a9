//! Critical sections, and the claim on a generator's frame.

use std::sync::Arc;

use loom::cell::UnsafeCell;
use pyweft_objects::Claim;
use pyweft_objects::prelude::*;

use crate::fixture::{Other, Root, model, race, race_with};

fn list_with_room(t: &mut Thread) -> PyResult<Ref<List>> {
    let list = List::empty();
    list.lock(t)?.reserve(4)?;
    Ok(list)
}

fn push_a_pair(list: &Ref<List>, number: i64, t: &mut Thread) -> PyResult<()> {
    t.atomically([list.latch()], |t| list.push(number, t).and_then(|()| list.push(number, t)))
}

#[test]
fn a_locked_read_sees_all_of_a_section_or_none() {
    model(|t| {
        let read = |list: &Ref<List>, t: &mut Thread| list.lock(t).map(|items| assert_ne!(items.len(), 1));
        race(&Root::new(list_with_room(t)?, t), t, read, |list, t| push_a_pair(list, 1, t))
    });
}

#[test]
fn two_sections_do_not_interleave() {
    model(|t| {
        let root = Root::new(list_with_room(t)?, t);
        race(&root, t, |list, t| push_a_pair(list, 1, t), |list, t| push_a_pair(list, 2, t))?;
        let items = root.get(t).to_vec(t)?;
        assert!(items.len() == 4 && items[0].is(&items[1]));
        Ok(())
    });
}

#[test]
fn nested_sections_in_opposite_orders_do_not_deadlock() {
    model(|t| {
        let root = Root::new(Tuple::of([List::empty().into(), List::empty().into()]), t);
        let nest = |outer: usize| {
            move |pair: &Ref<Tuple>, t: &mut Thread| {
                let latch = |index: usize| pair.items()[index].container_latch();
                t.atomically([latch(outer)], |t| t.atomically([latch(1 - outer)], |_| Ok(())))
            }
        };
        race_with(Other::new(t), &root, t, nest(0), nest(1))
    });
}

const SUSPENDED: u8 = 1;
const RUNNING: u8 = 2;

/// Races `theirs` with one run of a suspended generator. Both say whether they got the frame, which each writes to.
fn race_for_a_frame(theirs: fn(&Claim) -> bool, check: fn(bool, bool)) {
    loom::model(move || {
        #[expect(clippy::arc_with_non_send_sync)]
        let generator = Arc::new((Claim::new(SUSPENDED), UnsafeCell::new(())));
        let use_frame = |(claim, frame): &(Claim, UnsafeCell<()>), take: fn(&Claim) -> bool| {
            let is_taken = take(claim);
            if is_taken {
                frame.with_mut(|_| ());
                claim.release(SUSPENDED);
            }
            is_taken
        };
        pyweft_loom_memory::watch(|| {
            let their_generator = Arc::clone(&generator);
            let other = loom::thread::spawn(move || use_frame(&their_generator, theirs));
            let has_run = use_frame(&generator, resume);
            check(has_run, other.join().unwrap());
        });
    });
}

fn resume(claim: &Claim) -> bool {
    claim.state() == SUSPENDED && claim.take(SUSPENDED, RUNNING, true)
}

#[test]
fn one_thread_at_a_time_runs_a_generator() {
    race_for_a_frame(resume, |ours, theirs| assert!(ours || theirs));
}

#[test]
fn an_inspection_never_makes_a_generator_look_busy() {
    race_for_a_frame(|claim| claim.inspect(SUSPENDED), |has_run, _| assert!(has_run));
}
