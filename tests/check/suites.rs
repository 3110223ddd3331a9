//! `pyweft check -m unittest` and `-m pytest`.

use std::collections::BTreeMap;
use std::fs;
use std::process::{Command, Output};

use serde_json::Value;

use crate::command::{check_in, json_in};
use crate::folder;

fn verdicts(object: &Value) -> BTreeMap<&str, &str> {
    let tests = object["tests"].as_array().unwrap().iter();
    tests
        .map(|test| {
            (test["id"].as_str().unwrap().rsplit(['.', ':']).next().unwrap(), test["verdict"].as_str().unwrap())
        })
        .collect()
}

/// Gives the JSON, the runner's own report, and the events that the tests have noted.
fn check_noting(words: &[&str]) -> (Value, String, String) {
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_pyweft"));
    command.args(["check", "--json"]).args(words).env("EVENT_LOG", log.path()).current_dir(folder("suites"));
    let Output { stdout, stderr, .. } = command.output().unwrap();
    let report = String::from_utf8(stderr).unwrap();
    (serde_json::from_slice(&stdout).unwrap_or_else(|_| panic!("{report}")), report, fs::read_to_string(log).unwrap())
}

#[test]
fn unittest_loads_once_and_each_test_has_its_own_search() {
    let (found, report, events) = check_noting(&["--time", "600", "-m", "unittest", "-v", "test_with_unittest"]);
    let expected = [
        ("test_alone", "exhausted"),
        ("test_alone_and_wrong", "failed"),
        ("test_deadlock", "failed"),
        ("test_leaves_a_thread", "exhausted"),
        ("test_racy", "failed"),
        ("test_safe", "exhausted"),
        ("test_skipped", "skipped"),
    ];
    assert_eq!(verdicts(&found), expected.into());
    assert_eq!((&found["verdict"], &found["reason"]), (&"failed".into(), &"3 of 7 tests failed".into()));
    assert_eq!(events, "imported\nran alone\nran wrong\n");
    for words in
        ["[exhausted after 1 schedule] ... ok", "AssertionError: 1 != 2", "Deadlock", "Replay it with", "Ran 7 tests"]
    {
        assert!(report.contains(words), "{words}: {report}");
    }
}

#[test]
fn a_report_has_only_the_threads_that_matter_and_names_files_by_their_package() {
    let found = json_in("suites", &["-m", "unittest", "test_with_unittest", "-k", "racy"]);
    let report = found["report"].as_str().unwrap();
    assert!(report.contains("writes self.balance = 1") && !report.contains("Thread-3"), "{report}");
    assert!(report.contains("AssertionError: 1 != 2"), "{report}");
    assert!(report.contains("bank/__init__.py:11 self.balance += 1"), "{report}");
}

#[test]
fn a_schedule_replays_only_its_own_test() {
    let found = json_in("suites", &["-m", "unittest", "test_with_unittest", "-k", "racy"]);
    let schedule = found["schedule"].as_str().unwrap();
    let replayed = json_in("suites", &["--replay", schedule, "-m", "unittest", "test_with_unittest"]);
    assert_eq!((verdicts(&replayed), &replayed["report"]), ([("test_racy", "failed")].into(), &found["report"]));
    let unfit = check_in("suites", &["--replay", schedule, "-m", "unittest", "test_with_unittest", "-k", "safe"]);
    assert!(unfit.code == Some(2) && unfit.errors.contains("was not collected"), "{}", unfit.errors);
}

#[test]
fn shards_share_out_the_tests() {
    let shards =
        ["1/2", "2/2"].map(|shard| json_in("suites", &["--shard", shard, "-m", "unittest", "test_with_unittest"]));
    let [mut first, second] = [&shards[0], &shards[1]].map(verdicts);
    assert_eq!((first.len(), second.len()), (3, 4));
    first.extend(second);
    assert_eq!(first.len(), 7);
}

#[test]
#[ignore = "needs pytest in PYTHONPATH"]
fn pytest_reports_each_verdict() {
    let scratch = tempfile::tempdir().unwrap();
    let xml = scratch.path().join("report.xml");
    let runner = ["-m", "pytest", "-p", "no:cacheprovider", "-v", "test_with_pytest.py"];
    let options = ["-k", "not large", "--junitxml", xml.to_str().unwrap()];
    let (found, report, events) = check_noting(&[&["--time", "600"], &runner[..], &options].concat());
    let expected = [
        ("test_alone", "exhausted"),
        ("test_failing_thread", "failed"),
        ("test_files", "exhausted"),
        ("test_racy", "failed"),
        ("test_safe[2]", "exhausted"),
        ("test_safe[3]", "exhausted"),
        ("test_skipped", "skipped"),
    ];
    assert_eq!(verdicts(&found), expected.into());
    assert_eq!(events, "imported\nran alone\n");
    for words in ["PASSED (exhausted after 1 schedule)", "assert 1 == 2", "PREEMPTED", "KeyError", "2 failed, 4 passed"]
    {
        assert!(report.contains(words), "{words}: {report}");
    }
    let xml = fs::read_to_string(xml).unwrap();
    assert!(xml.contains(r#"failures="2" skipped="1" tests="7""#) && xml.contains("Replay it with"), "{xml}");

    let schedule = found["schedule"].as_str().unwrap();
    let replayed = json_in("suites", &[&["--replay", schedule], &runner[..]].concat());
    assert_eq!(verdicts(&replayed), [("test_racy", "failed")].into());

    let unfinished = check_in("suites", &[&["--time", "0.5"], &runner[..], &["-k", "large"]].concat());
    assert!(unfinished.code == Some(3) && unfinished.output.contains("1 incomplete"), "{}", unfinished.output);
}
