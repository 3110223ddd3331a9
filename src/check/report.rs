//! What a check found.

use std::fmt;

use pyweft_checker_python::{self as inner, Findings};

/// How a check ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// Some schedule ends in an uncaught exception or one in a finaliser, a non-zero exit, a deadlock or an endless spin.
    Failed,
    /// No schedule fails.
    Exhausted,
    /// No schedule within the bound fails.
    Bounded,
    /// The search did not finish: it ran out of time or left schedules out, or the program does not repeat itself.
    Incomplete,
}

/// The result of a check. It displays as the `pyweft check` command prints it, with any failure drawn.
#[derive(Clone, Debug)]
#[must_use]
pub struct Report(pub(super) Findings);

impl Report {
    /// How the check ended.
    pub fn verdict(&self) -> Verdict {
        match self.0.verdict {
            inner::Verdict::Failed => Verdict::Failed,
            inner::Verdict::Exhausted => Verdict::Exhausted,
            inner::Verdict::Bounded => Verdict::Bounded,
            inner::Verdict::Incomplete => Verdict::Incomplete,
        }
    }

    /// How many schedules were run.
    pub fn schedules(&self) -> u64 {
        self.0.schedules
    }

    /// The schedule that failed, for [`Checker::replay`](super::Checker::replay).
    pub fn schedule(&self) -> Option<&str> {
        self.0.schedule.as_deref()
    }

    /// Panics with the whole report unless the verdict is `Exhausted` or `Bounded`.
    #[track_caller]
    pub fn assert_passed(&self) {
        assert!(matches!(self.verdict(), Verdict::Exhausted | Verdict::Bounded), "\n{self}");
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.text())?;
        self.schedule().map_or(Ok(()), |schedule| write!(formatter, "\nReplay it with the schedule {schedule:?}."))
    }
}
