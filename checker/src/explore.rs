//! Drives a search to its conclusion, on any number of threads.
//!
//! Runs take shortcuts, such as folding a long loop into one step. When one turns out to hide schedules, its site
//! becomes exact and the search starts again.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::minimize::minimize;
use crate::search::{Outcome, Search, conclusion_of};
use crate::{Ending, Plan, Schedule, Terms, Trace};

/// Runs the program.
pub trait Runner {
    fn run(&mut self, plan: &Plan) -> Trace;
}

/// One of `count` parts of a search, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl Shard {
    pub const WHOLE: Shard = Shard { index: 0, count: 1 };
}

#[derive(Clone, Debug)]
pub struct Options {
    /// `None` runs the tree with no bound alone.
    pub preemptions: Option<u32>,
    /// Whether a failure that needs more preemptions is only mentioned.
    pub is_bound_strict: bool,
    pub terms: Terms,
    pub deadline: Option<Instant>,
    /// Whether to stop as soon as it is plain that the search cannot end by the deadline.
    pub gives_up_early: bool,
    /// Makes it a randomised priority search alone.
    pub seed: Option<u64>,
    pub jobs: usize,
    pub shard: Shard,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            preemptions: Some(3),
            is_bound_strict: false,
            terms: Terms::default(),
            deadline: None,
            gives_up_early: false,
            seed: None,
            jobs: 1,
            shard: Shard::WHOLE,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conclusion {
    Failed(Schedule),
    Exhausted,
    Bounded,
    OutOfTime,
    /// It has given up early.
    TooLarge,
    /// The same choices led to different runs.
    Unrepeatable,
    Abandoned(String),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub schedules: u64,
    /// Every schedule with fewer preemptions than this has been covered.
    pub level: u32,
    /// Whether a loop has been held back for fairness' sake.
    pub was_held_back: bool,
    /// Whether some timeout has been taken for a guard.
    pub has_guards: bool,
    /// How many preemptions a failure needed, if one was met beyond the bound.
    pub failure_beyond_bound: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Exploration {
    pub conclusion: Conclusion,
    pub progress: Progress,
    /// That of the last run to begin.
    pub last_plan: Plan,
}

fn run_and_minimize(plan: &Plan, runner: &mut impl Runner) -> Trace {
    match runner.run(plan) {
        trace @ Trace { ending: Ending::Failed(_), .. } if plan.probe.is_none() => {
            minimize(trace, plan.terms(), runner)
        }
        trace => trace,
    }
}

struct Shared<'a> {
    search: Mutex<Search<'a>>,
    changed: Condvar,
}

impl<'a> Shared<'a> {
    fn lock(&self) -> MutexGuard<'_, Search<'a>> {
        self.search.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self, runner: &mut impl Runner, show: &impl Fn(Progress)) {
        let mut search = self.lock();
        while search.outcome.is_none() {
            if let Some((task, plan)) = search.start_next() {
                drop(search);
                let trace = run_and_minimize(&plan, runner);
                search = self.lock();
                search.finish(task, &trace);
                show(search.progress);
            } else if search.is_busy() {
                search = self.changed.wait(search).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            search.conclude_if_due();
            self.changed.notify_all();
        }
    }
}

/// What the run that takes every default settles by itself, if anything.
fn conclusion_of_first<R: Runner>(first: &Trace, plan: &Plan, second: Option<impl Fn() -> R>) -> Option<Conclusion> {
    conclusion_of(first, plan.terms()).or_else(|| {
        if first.steps.len() == 1 && first.doubts.is_empty() {
            return Some(Conclusion::Exhausted);
        }
        // A second runner shares nothing with the first, so it shows what differs from one start to the next.
        match second?().run(plan) {
            again if again.ending == Ending::OutOfTime => Some(Conclusion::OutOfTime),
            again => {
                (again.ending != first.ending || again.history != first.history).then_some(Conclusion::Unrepeatable)
            }
        }
    })
}

/// Searches for a schedule that fails. Each job makes a runner of its own, and `show` is called after each run.
pub fn explore<R: Runner>(
    options: &Options,
    new_runner: impl Fn() -> R + Sync,
    show: impl Fn(Progress) + Sync,
) -> Exploration {
    let (mut options, mut runner, mut schedules) = (options.clone(), new_runner(), 0);
    loop {
        let plan = Plan::replay(Schedule::of(&[], &options.terms));
        let first = run_and_minimize(&plan, &mut runner);
        let conclusion = conclusion_of_first(&first, &plan, (schedules == 0).then_some(&new_runner));
        schedules += u64::from(first.ending != Ending::OutOfTime);
        if let Some(conclusion) = conclusion {
            return Exploration {
                conclusion,
                progress: Progress { schedules, ..Progress::default() },
                last_plan: plan,
            };
        }
        let shared = Shared { search: Mutex::new(Search::new(&options, &first, schedules)), changed: Condvar::new() };
        std::thread::scope(|scope| {
            for _ in 1..options.jobs {
                // If the system has no more threads, the others do its share.
                _ = std::thread::Builder::new().spawn_scoped(scope, || shared.work(&mut new_runner(), &show));
            }
            shared.work(&mut runner, &show);
        });
        let Search { outcome, progress, last_plan, is_dealt, .. } =
            shared.search.into_inner().unwrap_or_else(PoisonError::into_inner);
        match outcome.unwrap_or(Outcome::Concluded(Conclusion::OutOfTime)) {
            Outcome::Concluded(conclusion) => return Exploration { conclusion, progress, last_plan },
            Outcome::StartAgain(sites) => options.terms.exact.extend(sites),
        }
        schedules = progress.schedules;
        if is_dealt {
            // The other shards may never learn of these sites, and then search the parts of another tree.
            options.shard = Shard::WHOLE;
        }
    }
}
