//! `pyweft::check`.

use std::time::Duration;

use pyweft::check::{Checker, Verdict};
use pyweft::{Error, Interpreter, Module};

use crate::folder;

fn checker() -> Checker {
    Checker::new(Interpreter::builder().import_path(folder("programs"))).time_limit(Duration::from_secs(600))
}

fn source(name: &str) -> String {
    std::fs::read_to_string(folder("programs").join(name)).unwrap()
}

#[test]
fn each_kind_of_failure_is_found_and_replays() {
    let cases = [
        ("lost_update_bug.py", "writes balance"),
        ("event_bug.py", "KeyError: 'answer'"),
        ("lock_order_bug.py", "these wait in a cycle"),
        ("lost_wakeup_bug.py", "waits in Condition.wait"),
        ("exit_code_bug.py", "exit code 4"),
        ("spin_for_ever_bug.py", "spins for ever"),
        ("interrupt_slot_bug.py", "KeyboardInterrupt arrives here"),
    ];
    for (name, words) in cases {
        let checker = checker().interrupts(name.starts_with("interrupt_").into());
        let report = checker.check(name, &source(name)).unwrap();
        assert!(report.verdict() == Verdict::Failed && report.to_string().contains(words), "{report}");
        let replayed = checker.replay(name, &source(name), report.schedule().unwrap()).unwrap();
        assert_eq!((replayed.verdict(), replayed.schedules()), (Verdict::Failed, 1));
    }
}

#[test]
fn a_seeded_search_repeats() {
    let search = || checker().seed(7).check("deposit_bug.py", &source("deposit_bug.py")).unwrap();
    let (first, second) = (search(), search());
    assert_eq!(first.verdict(), Verdict::Failed);
    assert_eq!((first.schedules(), first.schedule()), (second.schedules(), second.schedule()));
}

#[test]
fn correct_programs_pass_on_several_jobs() {
    for name in ["lost_update_ok.py", "daemon_heartbeat_ok.py", "thread_local_ok.py", "simple_queue_ok.py"] {
        checker().preemptions(1).jobs(2).check(name, &source(name)).unwrap().assert_passed();
    }
}

#[test]
fn calls_of_host_functions_are_interleaved() {
    let total = std::sync::Arc::new(std::sync::Mutex::new(0_u64));
    let (read, written) = (total.clone(), total);
    let store = Module::new("store")
        .function("get", move || *read.lock().unwrap())
        .function("put", move |number: u64| *written.lock().unwrap() = number);
    let source = "
import store, threading
store.put(0)
threads = [threading.Thread(target=lambda: store.put(store.get() + 1)) for _ in range(2)]
for thread in threads: thread.start()
for thread in threads: thread.join()
print('the total is', store.get())
assert store.get() == 2
";
    let report = Checker::new(Interpreter::builder().module(store)).check("adding.py", source).unwrap().to_string();
    assert!(report.contains("store.get() gives 0") && report.contains("the total is 1"), "{report}");
}

#[test]
fn a_program_that_never_ends_runs_out_of_time() {
    let counting = "def count():\n    n = 0\n    while n >= 0: n += 1\n";
    for start in ["count()", "import threading; threading.Thread(target=count).start()"] {
        let report =
            checker().time_limit(Duration::from_millis(200)).check("endless.py", &(counting.to_owned() + start));
        assert_eq!(report.unwrap().verdict(), Verdict::Incomplete);
    }
}

#[test]
fn a_schedule_that_does_not_fit_is_an_error() {
    for schedule in ["nonsense", "v1", "v1-1r7"] {
        let result = checker().replay("fixed.py", &source("lost_update_ok.py"), schedule);
        assert!(matches!(result, Err(Error::UnfitSchedule(_))), "{schedule}: {result:?}");
    }
}

#[test]
#[should_panic(expected = "PREEMPTED")]
fn a_failed_assertion_shows_the_schedule() {
    checker().check("race.py", &source("lost_update_bug.py")).unwrap().assert_passed();
}
