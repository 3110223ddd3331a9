//! `pyweft check`.
//!
//! Each `programs/*_bug.py` must fail and replay, and each `programs/*_ok.py` must pass a search that ran to its end.
//! Those named `interrupt_*` get one interrupt. `PROGRAM=text` runs only those whose name contains the text.

use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use crate::folder;

pub struct Outcome {
    pub code: Option<i32>,
    pub output: String,
    pub errors: String,
}

pub fn check_in(place: &str, words: &[&str]) -> Outcome {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pyweft"));
    let output = command.args(["check", "--time", "600"]).args(words).current_dir(folder(place)).output().unwrap();
    let [text, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome { code: output.status.code(), output: text, errors }
}

fn check(words: &[&str]) -> Outcome {
    check_in("programs", words)
}

/// The exit code must agree with the verdict.
pub fn json_in(place: &str, words: &[&str]) -> Value {
    let outcome = check_in(place, &[&["--json"], words].concat());
    let object: Value =
        serde_json::from_str(&outcome.output).unwrap_or_else(|_| panic!("{words:?}: {}", outcome.errors));
    let code = match object["verdict"].as_str() {
        Some("exhausted" | "bounded") => 0,
        Some("failed") => 1,
        Some("incomplete") => 3,
        _ => 2,
    };
    assert_eq!(outcome.code, Some(code), "{words:?}: {object}");
    object
}

fn json(words: &[&str]) -> Value {
    json_in("programs", words)
}

fn has_passed(object: &Value) -> bool {
    object["verdict"] == "exhausted" || object["verdict"] == "bounded"
}

/// Each program's name, and what checking it gives.
fn checked(ending: &str, options: &[&str]) -> Vec<(String, Value)> {
    let names =
        fs::read_dir(folder("programs")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let wanted = env::var("PROGRAM").unwrap_or_default();
    let results = names.filter(|name| name.ends_with(ending) && name.contains(&wanted)).map(|name| {
        let interrupts = if name.starts_with("interrupt_") { "1" } else { "0" };
        let object = json(&[options, &["--interrupts", interrupts, &name]].concat());
        (name, object)
    });
    let results: Vec<_> = results.collect();
    assert!(!results.is_empty() || !wanted.is_empty());
    results
}

#[test]
fn every_bug_is_found_and_replays() {
    for (name, found) in checked("_bug.py", &[]) {
        assert_eq!(found["verdict"], "failed", "{name}: {found}");
        let replayed = json(&["--replay", found["schedule"].as_str().unwrap(), &name]);
        assert_eq!((&replayed["verdict"], &replayed["report"]), (&found["verdict"], &found["report"]), "{name}");
    }
}

#[test]
fn correct_programs_pass() {
    for (name, found) in checked("_ok.py", &["--preemptions", "1"]) {
        assert!(has_passed(&found), "{name}: {found}");
    }
}

#[test]
fn failures_are_drawn_as_recorded() {
    let paths = fs::read_dir(folder("reports")).unwrap().map(|entry| entry.unwrap().path());
    for path in paths {
        let program = format!("{}.py", path.file_stem().unwrap().to_str().unwrap());
        let programs = format!("{}/", folder("programs").display());
        let printed = check(&[&program]).output.replace(env!("CARGO_BIN_EXE_pyweft"), "pyweft").replace(&programs, "");
        assert_eq!(printed, fs::read_to_string(&path).unwrap(), "{program} printed:\n{printed}");
    }
}

#[test]
fn the_verdict_says_whether_the_bound_cut_the_search() {
    assert_eq!(json(&["--preemptions", "2", "three_preemptions_bug.py"])["verdict"], "bounded");
    assert_eq!(json(&["three_preemptions_bug.py"])["reason"], "uncaught AssertionError, with 3 preemptions");
    assert_eq!(json(&["--preemptions", "100", "lost_update_ok.py"])["verdict"], "exhausted");
    assert_eq!(json(&["spin_wait_ok.py"])["verdict"], "bounded");
    assert!(has_passed(&json(&["interrupt_transfer_bug.py"])));
}

#[test]
fn threads_that_share_no_key_take_one_schedule() {
    let found = json(&["own_items_ok.py"]);
    assert!(has_passed(&found) && found["schedules"].as_u64() < Some(200), "{found}");
}

#[test]
fn a_random_search_finds_bugs_and_never_claims_to_be_complete() {
    let found = json(&["--seed", "7", "lost_update_bug.py"]);
    assert_eq!(found["reason"], "uncaught AssertionError, with 1 preemption");
    assert_eq!(found["schedules"], json(&["--seed", "7", "lost_update_bug.py"])["schedules"]);
    assert_eq!(json(&["--seed", "7", "--time", "0.3", "lost_update_ok.py"])["verdict"], "incomplete");
}

#[test]
fn jobs_and_shards_cover_the_same_search() {
    assert_eq!(json(&["--jobs", "3", "three_preemptions_bug.py"])["verdict"], "failed");
    assert!(has_passed(&json(&["--jobs", "3", "if_wait_ok.py"])));
    let shards = ["1/3", "2/3", "3/3"];
    assert!(shards.iter().any(|shard| json(&["--shard", shard, "three_preemptions_bug.py"])["verdict"] == "failed"));
    assert!(shards.iter().all(|shard| has_passed(&json(&["--shard", shard, "philosophers_ok.py"]))));
}

#[test]
fn a_failure_beyond_a_given_bound_is_only_mentioned() {
    let found = json(&["--preemptions", "0", "deposit_bug.py"]);
    assert!(found["verdict"] == "bounded" && found["reason"].as_str().unwrap().contains("raise the bound"), "{found}");
}

/// A step's number depends on which instructions touch shared state, so a change to the eval loop can break these.
#[test]
fn schedules_of_the_first_format_still_replay() {
    for (name, schedule) in include_str!("v1_schedules.txt").lines().filter_map(|line| line.split_once(' ')) {
        let replayed = json(&["--replay", schedule, name]);
        assert_eq!((&replayed["verdict"], &replayed["schedule"]), (&"failed".into(), &schedule.into()), "{name}");
    }
}

#[test]
fn guards_expire_early_only_on_request() {
    let found = json(&["--all-timeouts", "guards_ok.py"]);
    assert_eq!(found["verdict"], "failed");
    assert_eq!(json(&["--replay", found["schedule"].as_str().unwrap(), "guards_ok.py"])["verdict"], "failed");
}

#[test]
fn a_search_that_has_left_schedules_out_is_no_pass() {
    let found = json_in("commands", &["endless_counter.py"]);
    assert!(found["verdict"] == "incomplete" && found["reason"].as_str().unwrap().contains("left out"), "{found}");
}

#[test]
fn when_time_runs_out_the_report_says_where_each_thread_was() {
    let found = json_in("commands", &["--time", "0.5", "endless_work.py"]);
    let report = found["report"].as_str().unwrap();
    assert!(
        report.contains("Thread-1 (compute) was running") && report.contains("endless_work.py:13: thread.join()"),
        "{found}"
    );
}

#[test]
fn every_outcome_of_real_runs_can_be_reached() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pyweft"));
    let done = command.arg("-B").arg(folder("oracle.py")).output().unwrap();
    assert!(
        done.status.success(),
        "{}{}",
        String::from_utf8_lossy(&done.stdout),
        String::from_utf8_lossy(&done.stderr)
    );
}

#[test]
fn a_program_that_does_not_repeat_itself_gets_no_verdict() {
    let found = json_in("commands", &["unrepeatable.py"]);
    assert_eq!(found["verdict"], "incomplete");
    assert!(found["reason"].as_str().unwrap().contains("does not repeat itself"));
}

#[test]
fn each_run_gets_the_files_that_the_program_makes() {
    let scratch = tempfile::tempdir().unwrap();
    let found = json_in("commands", &["temporary_file.py", scratch.path().join("mark").to_str().unwrap()]);
    assert!(has_passed(&found) && found["schedules"].as_u64() >= Some(6), "{found}");
}

#[test]
fn bad_usage_is_refused_with_the_reason() {
    let cases: [(&[&str], &str); 9] = [
        (&[], "name a script"),
        (&["missing.py"], "can't open file"),
        (&["--preemptions", "-1", "lost_update_ok.py"], "--preemptions must be a whole number"),
        (&["--time", "0", "lost_update_ok.py"], "--time must be a positive number"),
        (&["--shard", "3/2", "lost_update_ok.py"], "--shard must be I/N"),
        (&["--replay", "nonsense", "lost_update_bug.py"], "is not a schedule"),
        (&["--replay", "v9", "lost_update_bug.py"], "has format v9"),
        (&["--replay", "v1-1r7", "lost_update_bug.py"], "cannot run at step 1"),
        (&["--replay", "v1", "lost_update_ok.py"], "this run passed"),
    ];
    for (words, reason) in cases {
        let outcome = check(words);
        assert!(outcome.code == Some(2) && outcome.errors.contains(reason), "{words:?}: {}", outcome.errors);
    }
}

fn descendants(process: u32) -> Vec<u32> {
    let tasks = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let listed: String = tasks.filter_map(|task| fs::read_to_string(task.path().join("children")).ok()).collect();
    let children = listed.split_whitespace().map(|child| child.parse().unwrap());
    children.flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

/// Falling back on forks changes no verdict, so only the processes show it.
#[test]
fn a_long_search_rewinds_one_process() {
    let is_rewinding = |process: &u32| {
        let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
        let field = |name: &str| status.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u32>().ok());
        field("NoNewPrivs:") == Some(1) && field("voluntary_ctxt_switches:") > Some(500)
    };
    let mut command = Command::new(env!("CARGO_BIN_EXE_pyweft"));
    command.args(["check", "--seed", "1", "--time", "120", "lost_update_ok.py"]).current_dir(folder("programs"));
    let mut search = command.spawn().unwrap();
    while !descendants(search.id()).iter().any(is_rewinding) {
        assert!(search.try_wait().unwrap().is_none(), "every run had a fork of its own");
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    search.kill().and_then(|()| search.wait()).unwrap();
}

/// `tempfile` gives up after 20 names that are taken.
#[test]
fn temporary_names_are_new_in_each_run() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("leaves_a_folder.py");
    fs::write(&program, "import os, tempfile\ntempfile.mkdtemp(dir=os.path.dirname(__file__))").unwrap();
    for _ in 0..25 {
        let object = json(&[program.to_str().unwrap()]);
        assert!(has_passed(&object), "{object}");
    }
}
