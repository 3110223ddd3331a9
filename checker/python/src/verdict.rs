//! Turns a search or a replay into a verdict, and says in words just how much it covers.

use std::fmt::Write;
use std::time::Duration;

use pyweft_checker::{Conclusion, Ending, Exploration, Options, Plan, Progress, Runner, Schedule, explore};

use crate::Record;

/// How much of the program's output a report shows.
const LAST_LINES: usize = 40;
/// How long the run that shows where time went may take.
const LAST_LOOK: Duration = Duration::from_millis(500);

const UNREPEATABLE: &str = "the program does not repeat itself: the same schedule gave two different runs. It may \
    depend on os.urandom, on files that it changes, or on something else outside it";

const TOO_LARGE: &str = "no failure so far, but there are far more schedules than time for them. Give each thread less to \
    do, or search on with --time";

/// The program under check.
pub trait Subject: Sync {
    fn runner(&self) -> impl Runner;

    /// Runs it from its very start, asking for the story, and also gives what it printed.
    /// Given a time, it has [`stop_after`](crate::stop_after) end the run then.
    fn narrate(&self, plan: &Plan, stop_after: Option<Duration>) -> (Record, String);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Failed,
    Exhausted,
    Bounded,
    Incomplete,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Failed => "failed",
            Verdict::Exhausted => "exhausted",
            Verdict::Bounded => "bounded",
            Verdict::Incomplete => "incomplete",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Findings {
    pub verdict: Verdict,
    pub schedules: u64,
    /// One line: what failed, what was covered, or why the search stopped.
    pub reason: String,
    /// The failing one.
    pub schedule: Option<String>,
    /// The failure, drawn, or where the threads were when time ran out.
    pub story: Option<String>,
    /// What the test runner has made of the failure, if the program is a test.
    pub report: Option<String>,
}

fn counted(count: impl Into<u64>, noun: &str) -> String {
    match count.into() {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

impl Findings {
    pub fn new(verdict: Verdict, schedules: u64, reason: impl Into<String>) -> Findings {
        Findings { verdict, schedules, reason: reason.into(), schedule: None, story: None, report: None }
    }

    /// The story, if there is one, and then the verdict.
    pub fn text(&self) -> String {
        let story =
            self.story.as_ref().filter(|story| !story.is_empty()).map(|story| format!("{story}\n")).unwrap_or_default();
        story + &self.summary()
    }

    /// The verdict and its reason, in one line.
    pub fn summary(&self) -> String {
        format!("{} after {}: {}", self.verdict.name(), counted(self.schedules, "schedule"), self.reason)
    }
}

/// Fails with the reason if the schedule does not lead this program to a failure.
pub fn replay(schedule: Schedule, subject: &impl Subject) -> Result<Findings, String> {
    let text = schedule.to_string();
    let (Record { trace, story, report, .. }, output) = subject.narrate(&Plan::replay(schedule), None);
    let unfit = |why: &str| format!("the schedule does not fit this program: {why}");
    let summary = match &trace.ending {
        Ending::Failed(summary) => summary,
        Ending::Passed => {
            return Err(unfit("it was saved from a failure, but this run passed. Check the program anew"));
        }
        Ending::Strayed(step) => return Err(unfit(&format!("the thread that it names cannot run at step {step}"))),
        Ending::Abandoned(reason) => return Ok(Findings::new(Verdict::Incomplete, 0, reason)),
        Ending::OutOfTime => return Ok(Findings::new(Verdict::Incomplete, 0, "out of time")),
    };
    let mut story = story.unwrap_or_default();
    let lines: Vec<_> = output.trim_end().lines().collect();
    if !lines.is_empty() {
        story += if lines.len() > LAST_LINES { "\nThe end of its output:\n" } else { "\nIts output:\n" };
        lines[lines.len().saturating_sub(LAST_LINES)..].iter().for_each(|line| _ = writeln!(story, "  {line}"));
    }
    let reason = format!("{summary}, with {}", counted(trace.preemptions() as u64, "preemption"));
    Ok(Findings { schedule: Some(text), story: Some(story), report, ..Findings::new(Verdict::Failed, 1, reason) })
}

fn coverage(is_bounded: bool, options: &Options, progress: Progress) -> String {
    let mut text = "no failure in any schedule".to_owned();
    let bound = options.preemptions.filter(|_| is_bounded).map(|bound| counted(bound, "preemption"));
    let interrupts = (options.terms.interrupts > 0).then(|| counted(options.terms.interrupts, "interrupt"));
    let limits: Vec<_> = bound.into_iter().chain(interrupts).collect();
    if !limits.is_empty() {
        _ = write!(text, " with up to {}", limits.join(" and "));
    }
    if is_bounded && progress.was_held_back {
        text += ", where a loop that waits lets the other threads run";
    }
    if progress.has_guards {
        text += ", with long timeouts taken for guards";
    }
    if options.shard.count > 1 {
        text += ", among those of this shard";
    }
    text
}

fn time_ran_out(options: &Options, Progress { schedules, level, .. }: Progress) -> String {
    match level.checked_sub(1) {
        _ if schedules == 0 => "out of time before the program had run once to its end".to_owned(),
        _ if options.seed.is_some() => "out of time, with no failure in these random schedules".to_owned(),
        Some(done) if options.shard.count == 1 => {
            format!("out of time, with no failure in any schedule with up to {}", counted(done, "preemption"))
        }
        _ => "out of time, with no failure so far".to_owned(),
    }
}

/// `show` is called after each run.
pub fn search(options: &Options, subject: &impl Subject, show: impl Fn(Progress) + Sync) -> Findings {
    let Exploration { conclusion, progress, last_plan } = explore(options, || subject.runner(), show);
    let is_late = matches!(conclusion, Conclusion::OutOfTime | Conclusion::TooLarge);
    let (verdict, mut reason) = match conclusion {
        Conclusion::Failed(schedule) => match replay(schedule, subject) {
            Ok(findings) => return Findings { schedules: progress.schedules, ..findings },
            Err(_) => (Verdict::Incomplete, UNREPEATABLE.to_owned()),
        },
        Conclusion::Exhausted => (Verdict::Exhausted, coverage(false, options, progress)),
        Conclusion::Bounded => (Verdict::Bounded, coverage(true, options, progress)),
        Conclusion::OutOfTime => (Verdict::Incomplete, time_ran_out(options, progress)),
        Conclusion::TooLarge => (Verdict::Incomplete, TOO_LARGE.to_owned()),
        Conclusion::Unrepeatable => (Verdict::Incomplete, UNREPEATABLE.to_owned()),
        Conclusion::Abandoned(reason) => (Verdict::Incomplete, reason),
    };
    if let Some(needed) = progress.failure_beyond_bound {
        _ = write!(reason, ". But one with {} fails: raise the bound to see it", counted(needed, "preemption"));
    }
    let story = is_late
        .then(|| subject.narrate(&last_plan, Some(LAST_LOOK)).0)
        .filter(|it| !matches!(it.trace.ending, Ending::Failed(_)));
    let story = story.and_then(|record| record.story).filter(|story| !story.is_empty());
    Findings { story, ..Findings::new(verdict, progress.schedules, reason) }
}
