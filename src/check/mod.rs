//! Model checking: runs a threaded Python program under many schedules, to find one in which it fails.
//!
//! ```
//! use pyweft::check::{Checker, Verdict};
//!
//! let source = "
//! import threading
//! total = 0
//! def add():
//!     global total
//!     total += 1
//! threads = [threading.Thread(target=add) for _ in range(2)]
//! for thread in threads: thread.start()
//! for thread in threads: thread.join()
//! assert total == 2
//! ";
//! let checker = Checker::new(pyweft::Interpreter::builder());
//! let report = checker.check("adding.py", source)?;
//! assert_eq!(report.verdict(), Verdict::Failed);
//! assert!(report.to_string().contains("reads total = 0"));
//! # Ok::<(), pyweft::Error>(())
//! ```
//!
//! `docs/checking.md` says what is searched, and what the checker cannot see.

mod report;
mod runs;

use std::time::{Duration, Instant};

use pyweft_checker::Options;

pub use self::report::{Report, Verdict};
use self::runs::Script;
use crate::{Builder, Error};

/// The settings of a check.
///
/// Each schedule runs in a new interpreter. State that host modules keep is not reset in between, so it must not
/// steer the program; make it an object that the program creates.
#[derive(Clone, Debug)]
#[must_use]
pub struct Checker {
    builder: Builder,
    options: Options,
    time_limit: Duration,
}

impl Checker {
    /// Checks programs in the interpreters that `builder` builds, with its host modules and capabilities.
    ///
    /// If the process has hashed no Python string yet, this also fixes its hash seed, so that a schedule can be
    /// replayed in another process.
    pub fn new(builder: Builder) -> Checker {
        pyweft_objects::text::set_hash_seed(0);
        Checker { builder: builder.jit(false), options: Options::default(), time_limit: Duration::from_secs(60) }
    }

    /// Sets how often a schedule may switch away from a thread that could go on.
    ///
    /// Until this is called the bound is 3, and a failure that the search happens to meet beyond it is reported too.
    pub fn preemptions(mut self, most: u32) -> Checker {
        (self.options.preemptions, self.options.is_bound_strict) = (Some(most), true);
        self
    }

    /// Also tries up to this many `KeyboardInterrupt`s in threads other than the main one. It is 0 at first.
    pub fn interrupts(mut self, most: u32) -> Checker {
        self.options.terms.interrupts = most;
        self
    }

    /// Lets every timeout expire at any moment. At first, a long one that the program does not carry on from is a
    /// guard, which expires only when no thread can run.
    pub fn all_timeouts(mut self) -> Checker {
        self.options.terms.all_timeouts = true;
        self
    }

    /// Sets when the search gives up as [`Verdict::Incomplete`]. It is 60 seconds at first.
    pub fn time_limit(mut self, limit: Duration) -> Checker {
        self.time_limit = limit;
        self
    }

    /// Tries random schedules until the time limit, for a program too big to search systematically.
    pub fn seed(mut self, seed: u64) -> Checker {
        self.options.seed = Some(seed);
        self
    }

    /// Sets how many schedules run at once: 1 at first, and at least 1.
    pub fn jobs(mut self, count: usize) -> Checker {
        self.options.jobs = count.max(1);
        self
    }

    fn script(&self, name: &str, source: &str) -> Result<Script, Error> {
        // A builder that cannot build is the caller's mistake, and no verdict on the program.
        self.builder.build()?;
        Ok(Script::new(self.builder.clone(), name, source, self.time_limit))
    }

    /// Searches for a schedule in which `source`, run as a script, fails. Reports call it `name`.
    pub fn check(&self, name: &str, source: &str) -> Result<Report, Error> {
        let options = Options { deadline: Instant::now().checked_add(self.time_limit), ..self.options.clone() };
        Ok(Report(pyweft_checker_python::search(&options, &self.script(name, source)?, |_| ())))
    }

    /// Runs the one schedule that a [`Report`] gave. One that no longer fails is an [`Error::UnfitSchedule`].
    pub fn replay(&self, name: &str, source: &str, schedule: &str) -> Result<Report, Error> {
        let schedule = schedule.parse().map_err(Error::UnfitSchedule)?;
        pyweft_checker_python::replay(schedule, &self.script(name, source)?).map(Report).map_err(Error::UnfitSchedule)
    }
}
