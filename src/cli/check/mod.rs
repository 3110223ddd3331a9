//! `pyweft check`. This process searches, and workers run the program: each forks or rewinds for every schedule.

mod arguments;
mod channel;
mod report;
mod suite;
mod worker;
mod workers;

use std::ffi::OsString;
use std::io::{IsTerminal, Write, stdout};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pyweft_checker::{Options, Progress};
use pyweft_checker_python::Findings;

use self::arguments::Arguments;
use self::report::{Report, object_of, text_of};
use self::workers::{Program, Source};
use super::{MISUSED, complain};

const TIME_FOR_PROGRAM: Duration = Duration::from_secs(60);
/// Returns to the start of the terminal's line, and clears it.
const CLEAR_LINE: &str = "\r\x1b[K";

/// `words` follow `check`.
pub fn main(words: impl Iterator<Item = OsString>) -> ExitCode {
    let mut words = words.peekable();
    if let Some(kind) = words.peek().and_then(|word| worker::parse_option(word)) {
        return worker::main(kind, words.skip(1).collect());
    }
    let arguments = match arguments::parse(words) {
        Ok(Some(arguments)) => arguments,
        Ok(None) => return Report(include_str!("help.txt").to_owned(), 0).print(stdout()).into(),
        Err(error) => {
            complain(format_args!("pyweft check: {error}\nTry 'pyweft check --help' for more information."));
            return MISUSED.into();
        }
    };
    if let Some(runner) = suite::runner_of(&arguments) {
        return suite::main(runner, arguments).into();
    }
    let report = match check(&arguments) {
        Ok(found) => Report::of(found.verdict, object_of(&found, &arguments), text_of(&found, &arguments), &arguments),
        Err(reason) => Report::refusal(&reason, &arguments),
    };
    report.print(stdout()).into()
}

fn check(arguments: &Arguments) -> Result<Findings, String> {
    const BETWEEN_UPDATES: Duration = Duration::from_millis(500);
    let (began, is_watched) = (Instant::now(), std::io::stderr().is_terminal());
    let program = Program::new(Source::Command(&arguments.program), arguments.time_limit.unwrap_or(TIME_FOR_PROGRAM));
    if let Some(schedule) = &arguments.replay {
        return pyweft_checker_python::replay(schedule.clone(), &program);
    }
    let options = Options { deadline: program.deadline(), ..arguments.options.clone() };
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
