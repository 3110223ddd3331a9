//! Drives a search to its conclusion, on any number of threads.
//!
//! The bounded tree runs fewest preemptions first. Its precautions can make it larger than the tree with no bound, so
//! once it proves large the two take turns, and the first to finish gives the verdict.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::minimize::minimize;
use crate::priorities::Draw;
use crate::run::Guide;
use crate::tree::{Errand, Tree};
use crate::{Ending, Plan, Schedule, Trace};

/// How many runs the bounded tree has to itself.
const HEAD_START: u64 = 50;
/// Shards all make the same runs until there are this many branches for each.
const BRANCHES_PER_SHARD: usize = 4;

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

#[derive(Clone, Debug)]
pub struct Options {
    /// `None` runs the tree with no bound alone.
    pub preemptions: Option<u32>,
    pub interrupts: u32,
    pub deadline: Option<Instant>,
    /// Makes it a randomised priority search.
    pub seed: Option<u64>,
    pub jobs: usize,
    pub shard: Shard,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conclusion {
    Failed(Schedule),
    Exhausted,
    Bounded,
    OutOfTime,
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
    /// How many preemptions a failure needed, if one was met beyond the bound.
    pub failure_beyond_bound: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Exploration {
    pub conclusion: Conclusion,
    pub progress: Progress,
}

enum Task {
    Bounded(Errand),
    Unbounded(Errand),
    Random,
}

struct Search<'a> {
    options: &'a Options,
    bounded: Option<Tree>,
    unbounded: Option<Tree>,
    is_dealt: bool,
    started: u64,
    running: usize,
    longest_run: u32,
    progress: Progress,
    conclusion: Option<Conclusion>,
}

impl Search<'_> {
    /// `None` if there is nothing to run until another run has ended.
    fn next(&mut self) -> Option<(Task, Plan)> {
        let Options { preemptions, interrupts, shard, .. } = *self.options;
        if let Some(seed) = self.options.seed {
            let number = self.started * u64::from(shard.count) + u64::from(shard.index);
            let seed = fastrand::Rng::with_seed(seed).u64(..).wrapping_add(number);
            let draw = Draw { seed, steps: self.longest_run, preemptions: preemptions.unwrap_or(u32::MAX) };
            return Some((Task::Random, Plan::guided(Guide::Random(draw), interrupts)));
        }
        if let Some(tree) = self.bounded.as_mut().filter(|_| !self.is_dealt) {
            // One at a time, so that every shard comes to the same branches.
            if self.running > 0 {
                return None;
            }
            if tree.pending() >= BRANCHES_PER_SHARD * shard.count as usize {
                tree.keep_share(shard);
                self.is_dealt = true;
            }
        }
        let is_unbounded = self.bounded.is_none() || (self.started >= HEAD_START && self.started % 2 == 1);
        let unbounded = self.unbounded.as_mut().filter(|_| is_unbounded).and_then(Tree::next);
        let unbounded = unbounded.map(|(errand, plan)| (Task::Unbounded(errand), plan));
        unbounded.or_else(|| self.bounded.as_mut()?.next().map(|(errand, plan)| (Task::Bounded(errand), plan)))
    }

    fn report(&mut self, task: Task, trace: &Trace) -> Option<Conclusion> {
        self.progress.schedules += u64::from(trace.ending != Ending::OutOfTime);
        self.progress.was_held_back |= trace.was_held_back;
        self.longest_run = self.longest_run.max(trace.steps.len() as u32);
        let preemptions = trace.preemptions() as u32;
        let (tree, errand) = match (task, conclusion_of(trace, self.options)) {
            (Task::Unbounded(_), Some(Conclusion::Failed(_)))
                if self.options.preemptions.is_some_and(|bound| preemptions > bound) =>
            {
                (self.unbounded, self.progress.failure_beyond_bound) = (None, Some(preemptions));
                return None;
            }
            (_, Some(conclusion)) => return Some(conclusion),
            (Task::Random, None) => return None,
            (Task::Bounded(errand), None) => (&mut self.bounded, errand),
            (Task::Unbounded(errand), None) => (&mut self.unbounded, errand),
        };
        tree.as_mut()?.report(errand, trace).err().map(|_| Conclusion::Unrepeatable)
    }

    fn conclude_if_due(&mut self) {
        if let Some(level) = self.bounded.as_ref().filter(|_| self.running == 0).and_then(Tree::level) {
            self.progress.level = level as u32;
        }
        let finished = [&self.unbounded, &self.bounded].into_iter().flatten().find(|tree| tree.is_finished());
        let conclusion = finished.map(|tree| if tree.is_cut { Conclusion::Bounded } else { Conclusion::Exhausted });
        let is_late = self.options.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        self.conclusion = self.conclusion.take().or(conclusion).or(is_late.then_some(Conclusion::OutOfTime));
    }
}

/// `None` if the run passed.
fn conclusion_of(trace: &Trace, options: &Options) -> Option<Conclusion> {
    Some(match &trace.ending {
        Ending::Passed => return None,
        Ending::Failed(_) => Conclusion::Failed(Schedule::of(&trace.steps, options.interrupts)),
        Ending::Strayed(_) => Conclusion::Unrepeatable,
        Ending::Abandoned(reason) => Conclusion::Abandoned(reason.clone()),
        Ending::OutOfTime => Conclusion::OutOfTime,
    })
}

fn run_and_minimize(plan: &Plan, runner: &mut impl Runner) -> Trace {
    let trace = runner.run(plan);
    if matches!(trace.ending, Ending::Failed(_)) { minimize(trace, plan.interrupts(), runner) } else { trace }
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
        while search.conclusion.is_none() {
            if let Some((task, plan)) = search.next() {
                (search.started, search.running) = (search.started + 1, search.running + 1);
                drop(search);
                let trace = run_and_minimize(&plan, runner);
                search = self.lock();
                search.running -= 1;
                let conclusion = search.report(task, &trace);
                // A failure stands, even if another job ran out of time meanwhile.
                if search.conclusion.is_none() || matches!(conclusion, Some(Conclusion::Failed(_))) {
                    search.conclusion = conclusion;
                }
                show(search.progress);
            } else if search.running > 0 {
                search = self.changed.wait(search).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            search.conclude_if_due();
            self.changed.notify_all();
        }
    }
}

/// Searches for a schedule that fails. Each job makes a runner of its own, and `show` is called after each run.
pub fn explore<R: Runner>(
    options: &Options,
    new_runner: impl Fn() -> R + Sync,
    show: impl Fn(Progress) + Sync,
) -> Exploration {
    let plan = Plan::replay(Schedule::of(&[], options.interrupts));
    let mut runner = new_runner();
    let first = run_and_minimize(&plan, &mut runner);
    let schedules = u64::from(first.ending != Ending::OutOfTime);
    let progress = Progress { schedules, was_held_back: first.was_held_back, ..Progress::default() };
    // A second runner shares nothing with the first, so it shows what differs from one start to the next.
    let conclusion = conclusion_of(&first, options).or_else(|| match new_runner().run(&plan) {
        again if again.ending == Ending::OutOfTime => Some(Conclusion::OutOfTime),
        again => (again.ending != first.ending || again.history != first.history).then_some(Conclusion::Unrepeatable),
    });
    if let Some(conclusion) = conclusion {
        return Exploration { conclusion, progress };
    }
    let (is_whole, is_systematic) = (options.shard.count == 1, options.seed.is_none());
    let tree = |bound: Option<u32>| Tree::new(bound.map(|bound| bound as usize), &first, options.interrupts);
    let search = Search {
        options,
        bounded: options.preemptions.filter(|_| is_systematic).map(|bound| tree(Some(bound))),
        // Shards of different trees would not add up to either.
        unbounded: (is_systematic && (is_whole || options.preemptions.is_none())).then(|| tree(None)),
        is_dealt: is_whole,
        started: 1,
        running: 0,
        longest_run: first.steps.len() as u32,
        progress,
        conclusion: None,
    };
    let shared = Shared { search: Mutex::new(search), changed: Condvar::new() };
    std::thread::scope(|scope| {
        for _ in 1..options.jobs {
            // If the system has no more threads, the others do its share.
            _ = std::thread::Builder::new().spawn_scoped(scope, || shared.work(&mut new_runner(), &show));
        }
        shared.work(&mut runner, &show);
    });
    let mut search = shared.lock();
    Exploration { conclusion: search.conclusion.take().unwrap_or(Conclusion::OutOfTime), progress: search.progress }
}
