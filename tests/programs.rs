//! Runs the Python programs under `tests/` with the binary, and checks what they print.
//!
//! A program's expected output is its `.out` file, or else its `# prints:` comments. It must also exit with 0.
//! `PROGRAM=text cargo test --test programs` runs only those whose path contains the text. `EXCEPT` leaves out those
//! whose path contains one of its words, and `SLOWDOWN` multiplies the time that each may take.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;
use std::{env, fs, thread};

use wait_timeout::ChildExt;

const PATIENCE: Duration = Duration::from_secs(120);

/// Folders and files whose names start with an underscore are there for the programs to import.
fn programs_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| !path.file_name().unwrap().to_string_lossy().starts_with('_'));
    let programs = paths.flat_map(|path| if path.is_dir() { programs_under(&path) } else { vec![path] });
    programs.filter(|path| path.extension().is_some_and(|extension| extension == "py")).collect()
}

fn expected_lines(program: &Path) -> Vec<String> {
    if let Ok(recorded) = fs::read_to_string(program.with_extension("out")) {
        return recorded.lines().map(|line| line.trim_end().to_owned()).collect();
    }
    let source = fs::read_to_string(program).unwrap();
    let comments = source.lines().filter_map(|line| Some(line.split_once("# prints:")?.1));
    comments.map(|text| text.strip_prefix(' ').unwrap_or(text).trim_end().to_owned()).collect()
}

/// `wrapper` is a command that runs the binary, or empty.
fn check(program: &Path, wrapper: &[&str]) -> Result<(), String> {
    let (output, errors) = (tempfile::NamedTempFile::new().unwrap(), tempfile::NamedTempFile::new().unwrap());
    let command = [wrapper, &[env!("CARGO_BIN_EXE_pyweft")]].concat();
    let mut child = Command::new(command[0])
        .args(&command[1..])
        .args(["-B".as_ref(), program.file_name().unwrap()])
        .current_dir(program.parent().unwrap())
        .stdin(Stdio::null())
        .stdout(output.reopen().unwrap())
        .stderr(errors.reopen().unwrap())
        .spawn()
        .unwrap();
    let slowdown = env::var("SLOWDOWN").map_or(1, |factor| factor.parse().unwrap());
    let status = child.wait_timeout(slowdown * if wrapper.is_empty() { PATIENCE } else { 5 * PATIENCE }).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    let text = |file: &tempfile::NamedTempFile| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
    if !status.is_some_and(|status| status.success()) {
        return Err(format!("{}\n{}", status.map_or("hung".to_owned(), |status| status.to_string()), text(&errors)));
    }
    let printed: Vec<_> = text(&output).lines().map(|line| line.trim_end().to_owned()).collect();
    let expected = expected_lines(program);
    match (0..printed.len().max(expected.len())).find(|&line| printed.get(line) != expected.get(line)) {
        Some(line) => {
            Err(format!("line {}: expected {:?}, printed {:?}", line + 1, expected.get(line), printed.get(line)))
        }
        None => Ok(()),
    }
}

fn check_all(folder: &str) {
    check_all_under(&[], folder);
}

fn check_all_under(wrapper: &[&str], folder: &str) {
    let mut programs = programs_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(folder));
    assert!(!programs.is_empty());
    let [wanted, unwanted] = ["PROGRAM", "EXCEPT"].map(|name| env::var(name).unwrap_or_default());
    programs.retain(|program| {
        let path = program.to_string_lossy();
        path.contains(&wanted) && !unwanted.split_whitespace().any(|word| path.contains(word))
    });
    let (queue, failures) = (Mutex::new(programs), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().pop();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some(program) = next() {
                    let failure =
                        check(&program, wrapper).err().map(|reason| format!("{}: {reason}", program.display()));
                    failures.lock().unwrap().extend(failure);
                }
            });
        }
    });
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{} programs failed:\n\n{}", failures.len(), failures.join("\n\n"));
}

#[test]
fn programs_print_what_their_comments_say() {
    check_all("lang");
}

#[test]
#[ignore = "needs valgrind"]
fn threaded_programs_touch_no_freed_memory() {
    // Without fair scheduling, a thread that spins keeps the others from running.
    let valgrind = ["valgrind", "--quiet", "--error-exitcode=99", "--fair-sched=yes", "--undef-value-errors=no"];
    check_all_under(&[&["env", "PYWEFT_JITTER=1"], &valgrind[..]].concat(), "lang/threads");
}

#[test]
fn cases_print_what_cpython_printed() {
    check_all("cases");
}

#[test]
fn random_programs_and_input_break_nothing() {
    check_all("random");
}

#[test]
fn interrupts_break_nothing() {
    check_all("interrupts");
}

#[test]
#[cfg(all(feature = "jit", target_os = "linux"))]
fn compiled_code_changes_nothing_but_speed() {
    check_all("jit");
}

#[test]
#[ignore = "runs the language tests three more times"]
fn programs_print_the_same_in_each_mode_of_the_jit() {
    for mode in ["off", "eager-program", "eager-program,random-exits"] {
        check_all_under(&["env", &format!("PYWEFT_JIT={mode}")], "lang");
    }
}
