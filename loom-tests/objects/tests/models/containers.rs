//! Lists, dicts and attributes, read without a lock while another thread changes them.

use pyweft_objects::prelude::*;

use crate::classes::new_class;
use crate::fixture::{Probe, Root, model, race, touch};

fn probe() -> Value {
    Probe::watched(false).0
}

#[test]
fn a_list_item_can_be_read_while_the_list_grows() {
    model(|t| {
        let read = |list: &Ref<List>, _: &mut Thread| {
            touch(&list.get(0).expect("the first item stays"));
            Ok(())
        };
        race(&Root::new(List::new([probe()])?, t), t, read, |list, t| list.push(1, t))
    });
}

#[test]
fn a_pushed_item_is_whole_and_a_popped_one_is_alive_or_gone() {
    model(|t| {
        let list = List::new([1.into(), 2.into()])?;
        let read = |list: &Ref<List>, _: &mut Thread| {
            list.get(2).iter().for_each(touch);
            Ok(())
        };
        race(&Root::new(list, t), t, read, |list, t| {
            list.push(probe(), t)?;
            list.lock(t).map(|mut items| drop(items.pop()))
        })
    });
}

fn dict_of(keys: std::ops::Range<i64>, t: &mut Thread) -> PyResult<Root<Dict>> {
    let dict = Dict::new();
    for key in keys {
        dict.insert(key, 10 * key, t)?;
    }
    Ok(Root::new(dict, t))
}

fn find_the_first(dict: &Ref<Dict>, t: &mut Thread) -> PyResult<()> {
    assert_eq!(dict.get(&1.into(), t)?.and_then(|value| value.as_small_int()), Some(10));
    Ok(())
}

#[test]
fn a_key_is_found_while_the_table_is_rebuilt() {
    model(|t| race(&dict_of(1..6, t)?, t, find_the_first, |dict, t| dict.insert(6, 60, t).map(drop)));
}

#[test]
fn a_key_is_found_while_it_moves_to_the_end() {
    model(|t| race(&dict_of(1..3, t)?, t, find_the_first, |dict, t| dict.move_to_end(&1.into(), 1, true, t).map(drop)));
}

fn reuse_the_entry(dict: &Ref<Dict>, t: &mut Thread) -> PyResult<()> {
    dict.pop_last(t)?;
    dict.insert(2, 20, t).map(drop)
}

#[test]
fn a_cached_place_never_gives_another_keys_value() {
    model(|t| {
        let read = |dict: &Ref<Dict>, _: &mut Thread| {
            let found = dict.peek_at(0, Value::from(1).raw());
            assert!(found.is_empty() || found == Value::from(10).raw().into());
            Ok(())
        };
        race(&dict_of(1..2, t)?, t, read, reuse_the_entry)
    });
}

#[test]
fn iteration_never_pairs_a_key_with_another_keys_value() {
    model(|t| {
        let read = |dict: &Ref<Dict>, _: &mut Thread| {
            let item = dict.next_item(&mut 0).map(|(key, value)| (key.as_small_int(), value.as_small_int()));
            assert!(matches!(item, None | Some((Some(1), Some(10)) | (Some(2), Some(20)))));
            Ok(())
        };
        race(&dict_of(1..2, t)?, t, read, reuse_the_entry)
    });
}

#[test]
fn a_replaced_dict_value_is_alive_for_its_reader() {
    model(|t| {
        let root = dict_of(0..0, t)?;
        root.get(t).insert(1, probe(), t)?;
        let read = |dict: &Ref<Dict>, t: &mut Thread| {
            touch(&dict.get(&1.into(), t)?.expect("the key stays"));
            Ok(())
        };
        race(&root, t, read, |dict, t| dict.insert(1, probe(), t).map(drop))
    });
}

#[test]
fn a_dict_loses_its_version_before_a_value_leaves() {
    model(|t| {
        let root = dict_of(0..0, t)?;
        root.get(t).insert(name!("x"), 10, t)?;
        let (_, version) = root.get(t).versioned_value(name!("x"), t).expect("versions have not run out");
        let read = move |dict: &Ref<Dict>, _: &mut Thread| {
            let has_changed = dict.get_name(name!("x")).and_then(|value| value.as_small_int()) != Some(10);
            assert!(!has_changed || dict.values_version() != version, "a cached built-in outlived its entry");
            Ok(())
        };
        race(&root, t, read, |dict, t| dict.insert(name!("x"), 20, t).map(drop))
    });
}

fn instance_with_x(t: &mut Thread) -> PyResult<Root<Tuple>> {
    let instance = new_class(Object::class(), t)?.blank_instance();
    instance.set_attr(name!("x"), 1, t)?;
    instance.get_attr(name!("x"), t)?;
    Ok(Root::new(Tuple::of([instance]), t))
}

fn ask_for_the_dict(instance: &Ref<Tuple>, t: &mut Thread) -> PyResult<()> {
    instance.items()[0].instance_dict(t).map(drop)
}

#[test]
fn an_attribute_is_found_while_the_slots_move_to_a_dict() {
    model(|t| {
        let read = |instance: &Ref<Tuple>, t: &mut Thread| instance.items()[0].get_attr(name!("x"), t).map(drop);
        race(&instance_with_x(t)?, t, read, ask_for_the_dict)
    });
}

#[test]
fn an_assignment_is_not_lost_while_the_slots_move_to_a_dict() {
    model(|t| {
        let root = instance_with_x(t)?;
        race(&root, t, ask_for_the_dict, |instance, t| instance.items()[0].set_attr(name!("x"), 2, t))?;
        assert_eq!(root.get(t).items()[0].get_attr(name!("x"), t)?.as_small_int(), Some(2));
        Ok(())
    });
}
