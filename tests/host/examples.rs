//! The examples, run as their comments say.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

/// `cargo test` builds the examples beside the tests.
fn start(name: &str, arguments: &[&str]) -> Child {
    let program = std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples").join(name);
    let child = Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    child.expect("run `cargo build --examples` first")
}

fn example(name: &str, arguments: &[&str], input: &str) -> String {
    let mut child = start(name, arguments);
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{text}");
    text
}

fn assert_shows(output: &str, expected: &[&str]) {
    for text in expected {
        assert!(output.contains(text), "no {text:?} in:\n{output}");
    }
}

#[test]
fn the_interrupt_example_stops_two_workers_and_keeps_the_rest() {
    let stopped = ["spinner.py: finally ran", "waiter.py: finally ran", "TimeoutError: too slow"];
    let output = example("interrupt", &[], "");
    assert_shows(&output, &stopped);
    assert_shows(&output, &["waits for lock 'gate'", "in spin", "result = 333332833333500000", "result = 4226"]);
}

#[test]
fn the_deadlock_example_names_both_locks_and_both_lines() {
    let cycle = ["Deadlock:", "bank.py:10 waits for lock 'savings'", "bank.py:16 waits for lock 'checking'"];
    assert_shows(&example("deadlock", &[], ""), &cycle);
}

#[test]
fn the_debugger_example_steps_writes_and_jumps() {
    let commands = "step\nstep\nstep\nlocals\nset each = 5\nstep\nprint total\njump 5\ncontinue\n";
    assert_shows(
        &example("debugger", &[], commands),
        &["program.py:3: total = count * each", "each = 4", "\n15\n", "price: 15\n"],
    );
}

#[test]
fn the_profiler_example_finds_the_heavy_function() {
    assert_shows(example("profiler", &[], "").lines().next().unwrap(), &["heavy (program.py:3)"]);
}

#[test]
fn the_rules_service_ends_each_bad_request_in_its_own_error() {
    let mut service = start("rules_service", &["127.0.0.1:0", "500"]);
    let greeting = BufReader::new(service.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let load = start("rules_load", &[greeting.strip_prefix("listening on ").unwrap(), "20", "700"]).wait_with_output();
    service.kill().and_then(|()| service.wait()).unwrap();
    let output = String::from_utf8(load.unwrap().stdout).unwrap();
    assert_shows(&output, &["693  honest: ok\n", "hoards: out of memory\n", "vandalises: faulty\n", "\"tenants\":20"]);
    assert!(!output.contains("UNEXPECTED"), "{output}");
}
