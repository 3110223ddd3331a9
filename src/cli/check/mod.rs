//! `pyweft check`. This process searches, and workers run the program: each forks once for every schedule.

mod arguments;
mod channel;
mod worker;
mod workers;

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pyweft_checker::{Options, Progress};
use pyweft_checker_python::{Findings, Verdict};
use serde_json::json;

use self::arguments::Arguments;
use self::workers::Program;
use super::{FAILED, MISUSED, OUTPUT_LOST, complain};

const INCOMPLETE: u8 = 3;
/// Returns to the start of the terminal's line, and clears it.
const CLEAR_LINE: &str = "\r\x1b[K";

/// `words` follow `check`.
pub fn main(words: impl Iterator<Item = OsString>) -> ExitCode {
    let mut words = words.peekable();
    if let Some(start) = words.peek().and_then(|word| worker::Start::from_option(word)) {
        return worker::main(start, words.skip(1).collect());
    }
    let (text, code) = match arguments::parse(words) {
        Ok(None) => (include_str!("help.txt").to_owned(), 0),
        Ok(Some(arguments)) => match check(&arguments) {
            Ok(findings) => (report(&findings, &arguments), exit_code(findings.verdict)),
            Err(reason) => {
                complain(format_args!("pyweft check: {reason}"));
                (if arguments.is_json { format!("{}\n", json!({ "error": reason })) } else { String::new() }, MISUSED)
            }
        },
        Err(error) => {
            complain(format_args!("pyweft check: {error}\nTry 'pyweft check --help' for more information."));
            return MISUSED.into();
        }
    };
    std::io::stdout().write_all(text.as_bytes()).map_or(OUTPUT_LOST, |()| code).into()
}

fn exit_code(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Exhausted | Verdict::Bounded => 0,
        Verdict::Failed => FAILED,
        Verdict::Incomplete => INCOMPLETE,
    }
}

fn check(arguments: &Arguments) -> Result<Findings, String> {
    const BETWEEN_UPDATES: Duration = Duration::from_millis(500);
    let (began, is_watched) = (Instant::now(), std::io::stderr().is_terminal());
    let program = Program { words: &arguments.program, began, time_limit: arguments.time_limit };
    if let Some(schedule) = &arguments.replay {
        return pyweft_checker_python::replay(schedule.clone(), &program);
    }
    let options = Options { deadline: began.checked_add(arguments.time_limit), ..arguments.options.clone() };
    let last_update = Mutex::new(began);
    let show = |Progress { schedules, level, .. }| {
        let mut last_update = last_update.lock();
        if is_watched && last_update.elapsed() >= BETWEEN_UPDATES {
            *last_update = Instant::now();
            let stage = options.seed.map_or(format!("preemptions: {level}"), |_| "at random".to_owned());
            _ = write!(
                std::io::stderr(),
                "{CLEAR_LINE}{schedules} schedules in {} s, {stage}",
                began.elapsed().as_secs()
            );
        }
    };
    let findings = pyweft_checker_python::search(&options, &program, show);
    if last_update.into_inner() != began {
        _ = write!(std::io::stderr(), "{CLEAR_LINE}");
    }
    Ok(findings)
}

/// As a shell must be given it.
fn quoted(word: OsString) -> String {
    let word = word.to_string_lossy();
    let is_plain = !word.is_empty() && word.chars().all(|it| it.is_alphanumeric() || "-_./:=,+@%".contains(it));
    if is_plain { word.into_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

fn report(findings: &Findings, arguments: &Arguments) -> String {
    let command = findings.schedule.as_ref().map(|schedule| {
        let words = std::env::args_os().take(2).chain(["--replay".into(), schedule.into()]);
        words.chain(arguments.program.iter().cloned()).map(quoted).collect::<Vec<_>>().join(" ")
    });
    if !arguments.is_json {
        return findings.text()
            + &command.map(|command| format!("\nReplay it with: {command}")).unwrap_or_default()
            + "\n";
    }
    let mut object =
        json!({ "verdict": findings.verdict.name(), "schedules": findings.schedules, "reason": findings.reason });
    for (key, value) in [("schedule", &findings.schedule), ("report", &findings.story), ("replay", &command)] {
        if let Some(value) = value {
            object[key] = json!(value);
        }
    }
    format!("{object}\n")
}
