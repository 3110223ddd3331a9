//! One attempt at a search: which run is made next, and what each one settles.
//!
//! Three kinds of run take turns. The tree with no bound is often the smaller, and then gives the verdict. The bounded
//! tree runs fewest preemptions first. Random schedules settle nothing, but find shallow bugs that lie far from the
//! default schedule.

use std::time::Instant;

use fastrand::Rng;

use crate::priorities::Draw;
use crate::run::Guide;
use crate::tree::{Errand, Tree};
use crate::{Conclusion, Doubt, Ending, Options, Plan, Progress, Schedule, SiteId, Terms, Trace};

/// Shards all make the same runs until there are this many branches for each.
const BRANCHES_PER_SHARD: usize = 4;
/// A search gives up early only after so many runs, and with so many branches waiting in each tree.
const FAIR_TRY: usize = 64;

#[derive(Clone, Copy)]
enum Source {
    Unbounded,
    Bounded,
    /// A random branch of the bounded tree.
    Sample,
    Random,
}

/// Most small programs are settled in the first few runs, and most shallow bugs are found in the next few hundred.
/// After that, the tree that is likelier to end first gets most turns: the bounded one only if its bound is low.
fn source_of(run: usize, is_bound_low: bool) -> Source {
    use Source::{Bounded, Random, Sample, Unbounded};
    let round: &[Source] = match run {
        0..16 => &[Unbounded, Bounded, Unbounded, Unbounded, Unbounded, Sample, Unbounded, Unbounded],
        16..100 => &[Unbounded, Random, Bounded, Unbounded, Random, Sample, Unbounded],
        _ if run.is_multiple_of(if run < 400 { 7 } else { 29 }) => &[Random],
        _ if is_bound_low => &[Bounded, Bounded, Unbounded, Bounded, Sample],
        100..4000 => {
            &[Unbounded, Unbounded, Unbounded, Bounded, Unbounded, Unbounded, Unbounded, Unbounded, Sample, Unbounded]
        }
        _ => &[Unbounded, Bounded, Unbounded, Bounded, Sample],
    };
    round[run % round.len()]
}

pub(crate) enum Task {
    Bounded(Errand),
    Unbounded(Errand),
    Random,
    Probe,
}

pub(crate) enum Outcome {
    Concluded(Conclusion),
    /// With these sites exact.
    StartAgain(Vec<SiteId>),
}

pub(crate) struct Search<'a> {
    options: &'a Options,
    bounded: Option<Tree>,
    unbounded: Option<Tree>,
    /// Whether the other shards' branches have been left to them.
    pub is_dealt: bool,
    rng: Rng,
    began: Instant,
    started: usize,
    running: usize,
    longest_run: u32,
    most_own_points: u32,
    probes: Vec<Plan>,
    probed: Vec<SiteId>,
    lossy: Vec<SiteId>,
    gap: Option<String>,
    pub progress: Progress,
    pub last_plan: Plan,
    pub outcome: Option<Outcome>,
}

/// `None` if the run passed.
pub(crate) fn conclusion_of(trace: &Trace, terms: &Terms) -> Option<Conclusion> {
    Some(match &trace.ending {
        Ending::Passed => return None,
        Ending::Failed(_) => Conclusion::Failed(Schedule::of(&trace.steps, terms)),
        Ending::Strayed(_) => Conclusion::Unrepeatable,
        Ending::Abandoned(reason) => Conclusion::Abandoned(reason.clone()),
        Ending::OutOfTime => Conclusion::OutOfTime,
    })
}

impl<'a> Search<'a> {
    /// `first` is the run that takes every default, and the last of `schedules`.
    pub fn new(options: &'a Options, first: &Trace, schedules: u64) -> Search<'a> {
        let (is_whole, is_systematic) = (options.shard.count == 1, options.seed.is_none());
        let tree = |bound: Option<u32>| Tree::new(bound.map(|bound| bound as usize), first, &options.terms);
        let mut search = Search {
            options,
            bounded: options.preemptions.filter(|_| is_systematic).map(|bound| tree(Some(bound))),
            // Shards of different trees would not add up to either.
            unbounded: (is_systematic && (is_whole || options.preemptions.is_none())).then(|| tree(None)),
            is_dealt: is_whole || !is_systematic,
            rng: Rng::with_seed(0),
            began: Instant::now(),
            started: 1,
            running: 0,
            longest_run: 0,
            most_own_points: 0,
            probes: Vec::new(),
            probed: Vec::new(),
            lossy: Vec::new(),
            gap: None,
            progress: Progress { schedules, ..Progress::default() },
            last_plan: Plan::replay(Schedule::of(&[], &options.terms)),
            outcome: None,
        };
        search.learn_from(first);
        search
    }

    pub fn is_busy(&self) -> bool {
        self.running > 0
    }

    /// `None` if there is nothing to run until another run has ended.
    pub fn start_next(&mut self) -> Option<(Task, Plan)> {
        let (task, plan) = self.next()?;
        (self.started, self.running, self.last_plan) = (self.started + 1, self.running + 1, plan.clone());
        Some((task, plan))
    }

    fn next(&mut self) -> Option<(Task, Plan)> {
        // One at a time, so that every shard comes to the same branches.
        if !self.is_dealt && self.is_busy() {
            return None;
        } else if let Some(probe) = self.probes.pop() {
            return Some((Task::Probe, probe));
        } else if let Some(seed) = self.options.seed {
            return Some(self.random(seed));
        } else if self.trees().any(Tree::is_finished) {
            return None;
        }
        let shard = self.options.shard;
        if let Some(tree) = self.bounded.as_mut().filter(|_| !self.is_dealt)
            && tree.pending() >= BRANCHES_PER_SHARD * shard.count as usize
        {
            tree.keep_share(shard);
            self.is_dealt = true;
        }
        let unbounded =
            |search: &mut Self| search.unbounded.as_mut()?.next().map(|(errand, plan)| (Task::Unbounded(errand), plan));
        let Some(bounded) = self.bounded.as_mut().filter(|tree| tree.pending() > 0) else { return unbounded(self) };
        let (errand, plan) = match source_of(self.started, self.options.preemptions < Some(3)) {
            Source::Random if self.is_dealt && self.progress.failure_beyond_bound.is_none() => {
                return Some(self.random(0));
            }
            Source::Unbounded if self.unbounded.as_ref().is_some_and(|tree| tree.pending() > 0) => {
                return unbounded(self);
            }
            Source::Sample => bounded.next_at_random(&mut self.rng)?,
            _ => bounded.next()?,
        };
        Some((Task::Bounded(errand), plan))
    }

    fn random(&self, seed: u64) -> (Task, Plan) {
        let Options { preemptions, shard, terms, .. } = self.options;
        let number = self.started as u64 * u64::from(shard.count) + u64::from(shard.index);
        let seed = Rng::with_seed(seed).u64(..).wrapping_add(number);
        let own_points = Some(self.most_own_points).filter(|count| *count > 0 && !seed.is_multiple_of(3));
        let draw = Draw { seed, steps: self.longest_run, own_points, preemptions: preemptions.unwrap_or(u32::MAX) };
        (Task::Random, Plan::guided(Guide::Random(draw), terms))
    }

    fn learn_from(&mut self, trace: &Trace) {
        self.progress.was_held_back |= trace.was_held_back;
        self.longest_run = self.longest_run.max(trace.steps.len() as u32);
        let own_points = trace.steps.iter().filter(|step| step.point.is_in_program).count();
        self.most_own_points = self.most_own_points.max(own_points as u32);
        self.gap = self.gap.take().or_else(|| trace.gap.clone());
        for doubt in &trace.doubts {
            match *doubt {
                Doubt::Lossy(site) if !self.lossy.contains(&site) => self.lossy.push(site),
                Doubt::Untried(site) if !self.probed.contains(&site) => {
                    self.probed.push(site);
                    self.progress.has_guards = true;
                    let schedule = Schedule::of(&trace.steps, &self.options.terms);
                    self.probes.push(Plan { probe: Some(site), ..Plan::replay(schedule) });
                }
                _ => {}
            }
        }
        self.start_again_if_wrong(trace);
    }

    fn start_again_if_wrong(&mut self, trace: &Trace) {
        let wrong =
            trace.doubts.iter().filter_map(|doubt| if let Doubt::Wrong(site) = doubt { Some(*site) } else { None });
        let wrong: Vec<_> = wrong.collect();
        if !wrong.is_empty() {
            self.outcome.get_or_insert(Outcome::StartAgain(wrong));
        }
    }

    pub fn finish(&mut self, task: Task, trace: &Trace) {
        self.running -= 1;
        match self.report(task, trace) {
            // A failure stands, even if another job ran out of time meanwhile.
            Some(failure @ Conclusion::Failed(_)) => self.outcome = Some(Outcome::Concluded(failure)),
            Some(other) => _ = self.outcome.get_or_insert(Outcome::Concluded(other)),
            None => {}
        }
    }

    fn report(&mut self, task: Task, trace: &Trace) -> Option<Conclusion> {
        let conclusion = conclusion_of(trace, &self.options.terms);
        if matches!(task, Task::Probe) {
            self.start_again_if_wrong(trace);
            return conclusion.filter(|it| matches!(it, Conclusion::OutOfTime | Conclusion::Abandoned(_)));
        }
        self.progress.schedules += u64::from(trace.ending != Ending::OutOfTime);
        let preemptions = trace.preemptions() as u32;
        let is_beyond_bound = self.options.is_bound_strict
            && self.bounded.is_some()
            && self.options.preemptions.is_some_and(|bound| preemptions > bound);
        match conclusion {
            None => self.learn_from(trace),
            Some(Conclusion::Failed(_)) if is_beyond_bound && !matches!(task, Task::Bounded(_)) => {
                (self.unbounded, self.progress.failure_beyond_bound) = (None, Some(preemptions));
                return None;
            }
            conclusion => return conclusion,
        }
        let (tree, errand) = match task {
            Task::Bounded(errand) => (&mut self.bounded, errand),
            Task::Unbounded(errand) => (&mut self.unbounded, errand),
            Task::Random | Task::Probe => return None,
        };
        tree.as_mut()?.report(errand, trace).err().map(|_| Conclusion::Unrepeatable)
    }

    fn trees(&self) -> impl Iterator<Item = &Tree> {
        [&self.unbounded, &self.bounded].into_iter().flatten()
    }

    /// The sites whose shortcuts may have hidden schedules from the trees.
    fn sites_in_doubt(&self) -> Vec<SiteId> {
        let mut sites: Vec<_> = self.trees().flat_map(|tree| &tree.raced_folds).chain(&self.lossy).copied().collect();
        sites.sort_unstable();
        sites.dedup();
        sites
    }

    /// Whether the branches that are known already would take longer than the time that is left.
    fn is_hopeless(&self, deadline: Instant) -> bool {
        let pending = self.bounded.as_ref().map_or(0, Tree::pending);
        let needed = self.began.elapsed().mul_f64(pending as f64 / self.started as f64);
        self.started >= FAIR_TRY
            && self.trees().all(|tree| tree.pending() >= FAIR_TRY)
            && needed > deadline.saturating_duration_since(Instant::now())
    }

    pub fn conclude_if_due(&mut self) {
        if self.outcome.is_some() {
            return;
        }
        let (in_doubt, is_settled) = (self.sites_in_doubt(), !self.is_busy() && self.probes.is_empty());
        if !in_doubt.is_empty() || self.gap.is_some() {
            self.progress.level = 0;
        } else if let Some(level) = self.bounded.as_ref().filter(|_| is_settled).and_then(Tree::level) {
            self.progress.level = level as u32;
        }
        let finished = self.trees().find(|tree| tree.is_finished()).map(|tree| tree.is_cut);
        let conclusion = match (finished, self.options.deadline) {
            // The runs under way may still find a shortcut wrong.
            (Some(_), _) if !is_settled => return,
            (Some(_), _) if !in_doubt.is_empty() => return self.outcome = Some(Outcome::StartAgain(in_doubt)),
            (Some(is_cut), _) => match self.gap.take() {
                Some(reason) => Conclusion::Abandoned(reason),
                None if is_cut => Conclusion::Bounded,
                None => Conclusion::Exhausted,
            },
            (None, Some(deadline)) if Instant::now() >= deadline => Conclusion::OutOfTime,
            (None, Some(deadline)) if self.options.gives_up_early && self.is_hopeless(deadline) => Conclusion::TooLarge,
            (None, _) => return,
        };
        self.outcome = Some(Outcome::Concluded(conclusion));
    }
}
