//! The systematic search: a tree of runs that branches only where steps race (dynamic partial-order reduction).
//!
//! Without a bound this is the source-set algorithm of Abdulla, Aronis, Jonsson and Sagonas. That one may skip a cheap
//! schedule in favour of an equivalent that needs more preemptions, so a bounded tree takes four precautions. The
//! first two follow Coons, Musuvathi and McKinley. A *stretch* is a thread's steps from one switch to the next.
//!
//! 1. A race is also reversed at the start of the earlier step's stretch, where a switch costs nothing more.
//! 2. A turn that began a stretch sleeps only while nothing conflicts with any of that stretch.
//! 3. Every thread that the reversal needs is tried first, since their orders differ in cost.
//! 4. A release races with the next acquire, since a thread that blocks gives way for free.
//!
//! `tests/reduction` holds both kinds of tree to a search with no reduction.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fastrand::Rng;

use crate::races::{Order, Race};
use crate::run::Guide;
use crate::sleep::Sleeper;
use crate::{Plan, Point, Schedule, Shard, SiteId, Step, Terms, ThreadNumber, Trace, Turn, TurnKind};

/// With more branches waiting than this, the deepest go first, so that memory stays bounded.
const MOST_PENDING: usize = 100_000;

/// A point that some run has reached.
struct Node {
    point: Point,
    history: u32,
    /// How many preemptions lead to it.
    preemptions: usize,
    /// The turns that have been run or are waiting to be.
    taken: Vec<Turn>,
    /// Those that arrived asleep, then those that have been run from here.
    sleepers: Vec<Arc<Sleeper>>,
}

impl Node {
    fn covers(&self, turn: Turn) -> bool {
        self.taken.contains(&turn) || self.sleepers.iter().any(|sleeper| sleeper.turn == turn)
    }
}

/// The nodes that one run was the first to reach.
struct Limb {
    parent: Option<Arc<Limb>>,
    schedule: Schedule,
    /// The step of the first node.
    start: usize,
    nodes: Mutex<Vec<Node>>,
}

impl Limb {
    fn nodes(&self) -> MutexGuard<'_, Vec<Node>> {
        self.nodes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// This limb or the ancestor that has the node for a step.
    fn owner(self: &Arc<Limb>, index: usize) -> &Arc<Limb> {
        let mut limbs = std::iter::successors(Some(self), |limb| limb.parent.as_ref());
        limbs.find(|limb| limb.start <= index).expect("the first limb starts at the first step")
    }
}

impl Drop for Limb {
    fn drop(&mut self) {
        // A long chain must not be dropped by recursion.
        let mut parent = self.parent.take();
        while let Some(mut limb) = parent.and_then(Arc::into_inner) {
            parent = limb.parent.take();
        }
    }
}

/// A turn that is still to be run from a node.
struct Branch {
    limb: Arc<Limb>,
    index: usize,
    turn: Turn,
}

/// A branch that is being run.
pub(crate) struct Errand {
    branch: Branch,
    sleepers: Vec<Arc<Sleeper>>,
}

/// The run did not begin as the run that it branched from.
pub(crate) struct Diverged;

pub(crate) struct Tree {
    bound: Option<usize>,
    /// By number of preemptions, in a bounded tree.
    pending: Vec<Vec<Branch>>,
    errands: usize,
    /// Whether some schedule has been left out.
    pub is_cut: bool,
    /// The sites of folded steps that have raced.
    pub raced_folds: Vec<SiteId>,
}

impl Tree {
    /// `first` is the run that takes every default.
    pub fn new(bound: Option<usize>, first: &Trace, terms: &Terms) -> Tree {
        let mut tree = Tree { bound, pending: Vec::new(), errands: 0, is_cut: false, raced_folds: Vec::new() };
        tree.grow(None, Schedule::of(&first.steps, terms), Vec::new(), first);
        tree
    }

    pub fn pending(&self) -> usize {
        self.pending.iter().map(Vec::len).sum()
    }

    pub fn is_finished(&self) -> bool {
        self.errands == 0 && self.pending() == 0
    }

    /// The fewest preemptions that a waiting branch has.
    pub fn level(&self) -> Option<usize> {
        self.pending.iter().position(|level| !level.is_empty())
    }

    /// Leaves the other shards' branches to them. They stay taken, but nothing sleeps on their account.
    pub fn keep_share(&mut self, shard: Shard) {
        let mut owners = (0..shard.count).cycle();
        self.pending.iter_mut().for_each(|level| level.retain(|_| owners.next() == Some(shard.index)));
    }

    pub fn next(&mut self) -> Option<(Errand, Plan)> {
        let branch = match self.pending() {
            ..MOST_PENDING => self.pending.iter_mut().find_map(Vec::pop),
            _ => self.pending.iter_mut().rev().find_map(Vec::pop),
        }?;
        Some(self.send(branch))
    }

    /// A random branch of the second level, so that a large first level does not keep that waiting for ever.
    pub fn next_at_random(&mut self, rng: &mut Rng) -> Option<(Errand, Plan)> {
        if self.pending() >= MOST_PENDING {
            return self.next();
        }
        let mut levels = self.pending.iter_mut().filter(|level| !level.is_empty()).take(2).collect::<Vec<_>>();
        let level = levels.pop()?;
        let is_in_program = |place: &usize| {
            let Branch { limb, index, .. } = &level[*place];
            limb.nodes()[index - limb.start].point.is_in_program
        };
        let places = [(); 8].map(|()| rng.usize(..level.len()));
        let branch = level.swap_remove(places.into_iter().find(is_in_program).unwrap_or(places[0]));
        Some(self.send(branch))
    }

    fn send(&mut self, branch: Branch) -> (Errand, Plan) {
        self.errands += 1;
        let sleepers = branch.limb.nodes()[branch.index - branch.limb.start].sleepers.clone();
        let schedule = branch.limb.schedule.branch(branch.index as u32, branch.turn);
        let guide = Guide::Avoid(sleepers.iter().map(|sleeper| Sleeper::clone(sleeper)).collect());
        (Errand { branch, sleepers }, Plan { schedule, guide, probe: None })
    }

    pub fn report(&mut self, Errand { branch, mut sleepers }: Errand, trace: &Trace) -> Result<(), Diverged> {
        self.errands -= 1;
        let Branch { limb, index, .. } = branch;
        let mut nodes = limb.nodes();
        let node = &mut nodes[index - limb.start];
        let step = trace.steps.get(index).filter(|step| step.history == node.history).ok_or(Diverged)?;
        node.sleepers.extend(self.sleeper(&trace.steps[index..]));
        drop(nodes);
        sleepers.retain(|sleeper| !sleeper.is_woken_by(step));
        let schedule = Schedule::of(&trace.steps, &limb.schedule.terms);
        self.grow(Some((limb, index)), schedule, sleepers, trace);
        Ok(())
    }

    /// What the first of these steps leaves asleep for the later branches of its node.
    fn sleeper(&self, steps: &[Step]) -> Option<Arc<Sleeper>> {
        let is_single = self.bound.is_none() || steps[0].continues();
        let rest = steps[1..].iter().take_while(|step| !is_single && step.continues());
        // What the stretch would touch after an interrupt is not known.
        let may_vary =
            |step: &Step| step.point.turns.iter().any(|it| it.thread == step.turn.thread && *it != step.turn);
        let is_known = steps[0].point.turns.len() > 1 && !steps[0].is_last_resort() && !rest.clone().any(may_vary);
        is_known.then(|| Arc::new(Sleeper::new(&steps[..=rest.count()])))
    }

    /// Adds the nodes that a run reached after its fork, and the branches that its races call for.
    fn grow(
        &mut self,
        fork: Option<(Arc<Limb>, usize)>,
        schedule: Schedule,
        mut asleep: Vec<Arc<Sleeper>>,
        trace: &Trace,
    ) {
        let steps = &trace.steps[..];
        let start = fork.as_ref().map_or(0, |(_, index)| index + 1);
        let mut preemptions = steps[..start].iter().filter(|step| step.is_preemption()).count();
        let (mut nodes, mut repeats_from) = (Vec::new(), None);
        for (index, step) in steps.iter().enumerate().skip(start) {
            let (point, sleepers) = (step.point.clone(), asleep.clone());
            let mut node = Node { point, history: step.history, preemptions, taken: Vec::new(), sleepers };
            if node.covers(step.turn) {
                nodes.push(node);
                repeats_from = Some(index);
                break;
            }
            node.taken.push(step.turn);
            node.sleepers.extend(self.sleeper(&steps[index..]));
            nodes.push(node);
            asleep.retain(|sleeper| !sleeper.is_woken_by(step));
            preemptions += usize::from(step.is_preemption());
        }
        self.is_cut |= trace.was_held_back;
        let limb = Arc::new(Limb { parent: fork.map(|(limb, _)| limb), schedule, start, nodes: Mutex::new(nodes) });
        if let Some(index) = repeats_from {
            steps[index].point.turns.iter().for_each(|turn| self.branch(&limb, index, turn.thread));
        }
        let (first_new, end) = (start.saturating_sub(1), repeats_from.unwrap_or(steps.len()));
        (first_new..end).for_each(|index| self.try_lapsing_turns(&limb, steps, index));
        let order = Order::of(steps);
        for site in order.races.iter().flat_map(|race| [steps[race.earlier].folded, steps[race.later].folded]).flatten()
        {
            if !self.raced_folds.contains(&site) {
                self.raced_folds.push(site);
            }
        }
        for race in order.races.iter().filter(|race| race.earlier < end) {
            self.forks_for(steps, race.earlier).for_each(|fork| self.reverse(&limb, fork, &order, *race));
        }
    }

    /// A turn that is on offer before a step and not after it shows in no race, as it never runs.
    fn try_lapsing_turns(&mut self, limb: &Arc<Limb>, steps: &[Step], index: usize) {
        let (step, next) = (&steps[index], steps.get(index + 1));
        for turn in step.point.turns.iter().filter(|turn| **turn != step.turn) {
            if turn.thread == step.turn.thread {
                self.branch(limb, index, turn.thread);
            } else if next.is_none_or(|next| !next.point.turns.contains(turn)) {
                self.forks_for(steps, index).for_each(|fork| self.branch(limb, fork, turn.thread));
            }
        }
    }

    /// The nodes at which to try another thread before the step at `index`.
    fn forks_for(&self, steps: &[Step], index: usize) -> impl Iterator<Item = usize> + use<> {
        let start = self.bound.and_then(|_| steps[..=index].iter().rposition(|step| !step.continues()));
        [index].into_iter().chain(start.filter(|start| *start < index))
    }

    /// Has the race's later step tried first, from the node at `fork`.
    fn reverse(&mut self, limb: &Arc<Limb>, fork: usize, order: &Order<'_>, race: Race) {
        let owner = limb.owner(fork);
        let (mut races, mut visited) = (vec![race], Vec::new());
        while let Some(race) = races.pop() {
            let mut turns: Vec<_> = order.movers(race).collect();
            let nodes = owner.nodes();
            let node = &nodes[fork - owner.start];
            if self.bound.is_none() {
                // One opening is enough, and one that is explored anyway is best.
                let is_taken = |turn: Turn| turn.kind == TurnKind::Run && node.taken.contains(&turn);
                let is_needless = race.is_hand_over || order.openings(race).any(is_taken);
                let openings = order.openings(race).filter(|turn| !is_needless && turns.contains(turn));
                turns = openings.max_by_key(|turn| node.covers(*turn)).into_iter().collect();
            }
            // In the other order a sleeper may touch more than it did here, so whatever would wake it goes first too.
            for sleeper in node.sleepers.iter().filter(|sleeper| !node.taken.contains(&sleeper.turn)) {
                if turns.iter().any(|turn| turn.thread == sleeper.turn.thread) && !visited.contains(&sleeper.turn) {
                    visited.push(sleeper.turn);
                    let wakes = |step: &Step| step.turn.thread != sleeper.turn.thread && sleeper.is_woken_by(step);
                    races.extend(order.concurrent(race.earlier, wakes).map(|later| Race {
                        later,
                        is_hand_over: false,
                        ..race
                    }));
                }
            }
            drop(nodes);
            turns.iter().for_each(|turn| self.branch(owner, fork, turn.thread));
        }
    }

    /// Has each turn of `thread` at a node explored, unless it is covered or costs too much.
    fn branch(&mut self, limb: &Arc<Limb>, index: usize, thread: ThreadNumber) {
        let limb = limb.owner(index);
        let node = &mut limb.nodes()[index - limb.start];
        let stand_in = Turn::run(node.point.stand_in(thread));
        for place in 0..node.point.turns.len() {
            let turn = node.point.turns[place];
            if (turn.thread != thread && turn != stand_in) || node.covers(turn) {
                continue;
            }
            let level = self.bound.map_or(0, |_| node.preemptions + usize::from(node.point.is_preemption(turn)));
            if self.bound.is_some_and(|bound| level > bound) {
                self.is_cut = true;
                continue;
            }
            node.taken.push(turn);
            self.pending.resize_with(self.pending.len().max(level + 1), Vec::new);
            self.pending[level].push(Branch { limb: Arc::clone(limb), index, turn });
        }
    }
}
