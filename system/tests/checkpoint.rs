//! A rewind undoes what a run did, and a run that it could not undo is stopped first.
//!
//! A checkpoint needs a process with one thread, so this has no test harness, and runs itself once for each case.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, thread};

use pyweft_system::checkpoint::{Checkpoint, rewind};
use pyweft_system::forks;

static RUNS: AtomicUsize = AtomicUsize::new(0);

/// Makes one run for each byte of standard input, and prints what it finds.
fn change_everything() {
    let (mut small, large) = (vec![1_u8; 100], vec![2_u8; 8 << 20]);
    // Standard input's own buffer would be rewound too.
    let mut input = File::open("/proc/self/fd/0").unwrap();
    let checkpoint = Checkpoint::take().unwrap();
    if input.read(&mut [0]).unwrap() == 0 {
        return;
    }
    let sum = |bytes: &[u8]| bytes.iter().step_by(50).map(|byte| usize::from(*byte)).sum::<usize>();
    let found =
        (RUNS.fetch_add(1, Relaxed), sum(&small), sum(&large), forks::thread_count(), forks::descriptor_count());
    let mappings = fs::read_to_string("/proc/self/maps").unwrap().lines().count();
    println!("{} {found:?} {mappings}", checkpoint.was_rewound());
    checkpoint.pin();
    small.fill(9);
    drop(large);
    std::mem::forget((vec![3_u8; 16 << 20], File::open("/proc/self/stat").unwrap()));
    thread::spawn(|| RUNS.fetch_add(10, Relaxed)).join().unwrap();
    thread::spawn(|| std::iter::repeat_with(thread::park).count());
    thread::spawn(|| std::iter::repeat_with(|| RUNS.fetch_add(1, Relaxed)).for_each(drop));
    rewind();
}

fn run(case: &[&str], input: &[u8]) -> (Option<i32>, String) {
    let mut command = Command::new(env::current_exe().unwrap());
    let mut child = command.args(case).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap())
}

fn every_run_finds_the_same_state(case: &str) {
    let (_, output) = run(&[case], &[0; 20]);
    let lines: Vec<_> = output.lines().filter_map(|line| line.split_once(' ')).collect();
    assert_eq!(lines.len(), 20, "{output}");
    assert!(lines[0].1.starts_with("(0, 2, 335546, Some(1), "), "{output}");
    for (index, (was_rewound, found)) in lines.iter().enumerate() {
        assert_eq!((*was_rewound == "true", *found), (index > 0, lines[0].1));
    }
}

fn a_lasting_change_ends_the_process_first() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("made");
    for change in ["file", "child", "folder", "close"] {
        // Starting a child blocks all signals, so that one kills the process.
        let code = Some(78).filter(|_| change != "child");
        assert_eq!(run(&[change, path.to_str().unwrap()], &[]).0, code, "{change}");
        assert!(!path.exists(), "{change}");
    }
}

fn main() {
    let words: Vec<_> = env::args().collect();
    let path = words.last().unwrap();
    let attempt = |change: &dyn Fn()| {
        Checkpoint::take().unwrap();
        change();
    };
    match words.get(1).map(String::as_str) {
        Some("plain") => change_everything(),
        Some("forked") => forks::fork_repeatedly().map(|_token| change_everything()).unwrap(),
        Some("file") => attempt(&|| drop(File::create(path))),
        Some("child") => attempt(&|| drop(Command::new("touch").arg(path).status())),
        Some("folder") => attempt(&|| drop(env::set_current_dir("/"))),
        Some("close") => {
            let old = File::open("/").unwrap();
            Checkpoint::take().map(|_| drop(old)).unwrap();
        }
        _ => {
            ["plain", "forked"].into_iter().for_each(every_run_finds_the_same_state);
            a_lasting_change_ends_the_process_first();
        }
    }
}
