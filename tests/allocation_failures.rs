//! Fails each allocation of some small programs in turn. Each run gives the right result or `MemoryError`, and leaks nothing.

#![cfg(debug_assertions)]

use std::path::Path;

use pyweft::{Interpreter, Module};
use pyweft_objects::memory::fail_allocations;

#[test]
fn each_allocation_can_fail() {
    let source =
        std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/allocation_failures.py")).unwrap();
    let failures = Module::new("failures").function("fail", |start: usize, end: usize| fail_allocations(start..end));
    let py = Interpreter::builder().module(failures).build().unwrap();
    let programs = py.load("allocation_failures.py", &source).unwrap();
    let (faults, errors): (Vec<String>, usize) = programs.function("check_all").unwrap().call(()).run().unwrap();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(errors > 1000, "only {errors} runs raised MemoryError");
}
