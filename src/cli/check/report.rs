//! What the command prints, and its exit code.

use std::ffi::OsString;
use std::io::Write;

use pyweft_checker_python::{Findings, Verdict};
use serde_json::{Value, json};

use super::arguments::Arguments;
use crate::cli::{FAILED, MISUSED, OUTPUT_LOST, complain};

const INCOMPLETE: u8 = 3;

/// What goes to standard output, and the exit code.
pub struct Report(pub String, pub u8);

impl Report {
    /// `object` and `text` are the two forms of the findings.
    pub fn of(verdict: Verdict, object: Value, text: String, arguments: &Arguments) -> Report {
        let code = match verdict {
            Verdict::Exhausted | Verdict::Bounded => 0,
            Verdict::Failed => FAILED,
            Verdict::Incomplete => INCOMPLETE,
        };
        Report(if arguments.is_json { format!("{object}\n") } else { text + "\n" }, code)
    }

    pub fn refusal(reason: &str, arguments: &Arguments) -> Report {
        complain(format_args!("pyweft check: {reason}"));
        Report(if arguments.is_json { format!("{}\n", json!({ "error": reason })) } else { String::new() }, MISUSED)
    }

    /// Gives the exit code.
    pub fn print(self, mut output: impl Write) -> u8 {
        output.write_all(self.0.as_bytes()).and_then(|()| output.flush()).map_or(OUTPUT_LOST, |()| self.1)
    }
}

/// As a shell must be given it.
fn quoted(word: OsString) -> String {
    let word = word.to_string_lossy();
    let is_plain = !word.is_empty() && word.chars().all(|it| it.is_alphanumeric() || "-_./:=,+@%".contains(it));
    if is_plain { word.into_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

fn replay_command(findings: &Findings, arguments: &Arguments) -> Option<String> {
    let words = std::env::args_os().take(2).chain(["--replay".into(), findings.schedule.as_ref()?.into()]);
    Some(words.chain(arguments.program.iter().cloned()).map(quoted).collect::<Vec<_>>().join(" "))
}

pub fn text_of(findings: &Findings, arguments: &Arguments) -> String {
    let command = replay_command(findings, arguments).map(|command| format!("\nReplay it with: {command}"));
    findings.text() + &command.unwrap_or_default()
}

pub fn object_of(findings: &Findings, arguments: &Arguments) -> Value {
    let mut object =
        json!({ "verdict": findings.verdict.name(), "schedules": findings.schedules, "reason": findings.reason });
    let command = replay_command(findings, arguments);
    for (key, value) in [("schedule", &findings.schedule), ("report", &findings.story), ("replay", &command)] {
        if let Some(value) = value {
            object[key] = json!(value);
        }
    }
    object
}
