//! Threads of one copy that need the same objects from its image at once.

use pyweft_objects::Image;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{BoundThread, Interpreter, ThreadLink};

use crate::fixture::{Root, model_in, new_interpreter, race};

/// A list of two dicts, which each have the same list under the key 0.
#[derive(Default, Trace)]
struct Tables(Slot);

fn new_copy() -> Interpreter {
    let original = new_interpreter();
    let mut thread = BoundThread::new(original.register(ThreadLink::default()).unwrap());
    thread.enter(|t| {
        let (common, dicts) = (List::of([7.into()]), [Dict::new(), Dict::new()]);
        assert!(dicts.iter().all(|dict| dict.insert(0, &common, t).is_ok()));
        t.state::<Tables>().0.set(List::of(dicts.map(Value::from)), t);
    });
    original.shutdown();
    Image::freeze(thread, Box::new(()), |_| Ok(Vec::new())).unwrap().create_copy()
}

fn tables(t: &Thread) -> Ref<List> {
    t.state::<Tables>().0.get_as().expect("the state is copied")
}

fn common_list(tables: &List, index: usize, t: &mut Thread) -> PyResult<Ref<List>> {
    let dict = tables.get(index).and_then(|dict| dict.into_ref::<Dict>().ok()).expect("the list has dicts");
    Ok(dict.get(&0.into(), t)?.and_then(|list| list.into_ref().ok()).expect("a deferred dict has its entries"))
}

fn race_to_append(their_index: usize, t: &mut Thread) -> PyResult<()> {
    let root = Root::new(tables(t), t);
    let theirs = move |tables: &Ref<List>, t: &mut Thread| common_list(tables, their_index, t)?.push(1, t);
    race(&root, t, theirs, |tables, t| common_list(tables, 0, t)?.push(2, t))?;
    let (first, second) = (common_list(&root.get(t), 0, t)?, common_list(&root.get(t), 1, t)?);
    assert!(first.is(&second) && first.len() == 3, "an object was copied twice");
    Ok(())
}

#[test]
fn a_deferred_dict_is_filled_once() {
    model_in(new_copy, |t| race_to_append(0, t));
}

#[test]
fn two_dicts_that_are_filled_at_once_get_the_same_copy() {
    model_in(new_copy, |t| race_to_append(1, t));
}
