//! Interrupts some uses of the standard library at each of their delivery points in turn. Nothing may leak or stay broken.
//!
//! `SCENARIO=text cargo test --test interrupt_sweep` runs only those whose name contains the text.

#![cfg(debug_assertions)]

use std::path::Path;
use std::time::Duration;

use pyweft::{Capability, Interpreter, Module};
use pyweft_compiler::bytecode::{Code, Constant};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::with_lent_thread;
use pyweft_vm::frame::masks;

fn interrupt_after(points: usize, cancels: bool) {
    let interrupt = move |t: &mut Thread| match cancels {
        true => _ = t.attachment.state().cancel(),
        false => _ = t.attachment.state().inject(Box::new(|_| Raised::new::<exceptions::TimeoutError>("swept"))),
    };
    with_lent_thread(|t| t.unwrap().interrupt_after(points, interrupt));
}

/// It is one test, since it counts the descriptors and the children of the whole process.
#[test]
fn each_delivery_point_can_be_interrupted() {
    let countdown = Module::new("countdown")
        .short_function("start", interrupt_after)
        .short_function("end", || with_lent_thread(|t| t.unwrap().end_countdown()));
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/interrupt_sweep");
    let capabilities = [Capability::Files, Capability::Network, Capability::Processes, Capability::Environment];
    let builder = Interpreter::builder().module(countdown).import_path(folder);
    let py = capabilities.into_iter().fold(builder, |builder, allowed| builder.allow(allowed)).build().unwrap();
    let sweep = py.import("sweep").unwrap();
    let wanted = std::env::var("SCENARIO").unwrap_or_default();
    // With no grace period, a cancellation breaks into all cleanup that is not the library's own.
    for (cancels, grace) in [(false, 60), (true, 60), (true, 0)] {
        py.set_grace_period(Duration::from_secs(grace));
        let call = sweep.call_method("sweep_all", (&wanted, cancels, grace > 0));
        let faults: Vec<String> =
            call.run().unwrap_or_else(|error| panic!("{}", error.python_error().unwrap().traceback()));
        assert!(faults.is_empty(), "cancels: {cancels}, grace: {grace}\n{}", faults.join("\n"));
    }
}

fn has_function(code: &Code, name: &str) -> bool {
    let has_inner = |constant: &Constant| matches!(constant, Constant::Code(inner) if has_function(inner, name));
    *code.qualified_name == *name || code.constants.iter().any(has_inner)
}

#[test]
fn every_masked_name_is_in_the_library() {
    for package in masks::MASKED_MODULES.iter().chain(masks::LOCKING_MODULES) {
        assert!(pyweft_library::find(package.trim_end_matches('.')).is_some(), "there is no module {package}");
    }
    let masked = masks::MASKED_FUNCTIONS.iter().map(|&(module, _, functions)| (module, functions));
    for (module, functions) in masked.chain(masks::UNMASKED_FUNCTIONS.iter().copied()) {
        let code = pyweft_library::find(module).unwrap_or_else(|| panic!("there is no module {module}")).code();
        for function in functions {
            assert!(has_function(&code, function), "{module} has no function {function}");
        }
    }
}
