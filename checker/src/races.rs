//! Which steps of a run happen before which, and which conflict without being so ordered.

use crate::{Step, Turn, Use};

/// Two steps that might have come in the other order.
#[derive(Clone, Copy)]
pub(crate) struct Race {
    pub earlier: usize,
    pub later: usize,
    /// The other order would only make the later step wait for the earlier.
    pub is_hand_over: bool,
}

/// The steps that the next use of a location depends on.
#[derive(Clone, Default)]
struct History {
    write: Option<usize>,
    /// Set if that write is a release: the write before it, if there is one.
    before_release: Option<Option<usize>>,
    /// Each thread's last read and last tally since that write.
    others: Vec<(usize, Use)>,
}

pub(crate) struct Order<'a> {
    steps: &'a [Step],
    /// Each thread's steps.
    by_thread: Vec<Vec<usize>>,
    /// For each step and each thread, one past the thread's last step that happens before it or is it.
    clocks: Vec<u32>,
    pub races: Vec<Race>,
}

impl<'a> Order<'a> {
    pub fn of(steps: &'a [Step]) -> Order<'a> {
        let threads = steps.iter().map(|step| usize::from(step.turn.thread) + 1).max().unwrap_or(0);
        let locations = steps.iter().flat_map(|step| &step.accesses).map(|access| access.location.number + 1).max();
        let mut histories = vec![History::default(); locations.unwrap_or(0) as usize];
        let clocks = vec![0; steps.len() * threads];
        let mut order = Order { steps, by_thread: vec![Vec::new(); threads], clocks, races: Vec::new() };
        let mut barrier = None;
        for (index, step) in steps.iter().enumerate() {
            let thread = order.thread_of(index);
            for earlier in order.by_thread[thread].last().copied().into_iter().chain(barrier) {
                order.join(earlier, index);
            }
            if step.is_last_resort() {
                order.clocks[index * threads..][..threads].fill(index as u32);
                barrier = Some(index);
            }
            order.clocks[index * threads + thread] = index as u32 + 1;
            order.by_thread[thread].push(index);
            let mut has_written = false;
            for access in &step.accesses {
                order.add(index, access.kind, has_written, &mut histories[access.location.number as usize]);
                has_written |= access.kind.is_write() && access.kind != Use::Acquire;
            }
        }
        order
    }

    fn add(&mut self, index: usize, kind: Use, has_written: bool, history: &mut History) {
        for &(earlier, _) in
            history.others.iter().rev().filter(|(_, other)| kind != Use::Await && other.conflicts_with(kind))
        {
            self.check(earlier, index, false);
            self.join(earlier, index);
        }
        if let Some(write) = history.write {
            let handed_over = history.before_release.filter(|_| kind == Use::Acquire);
            handed_over.flatten().into_iter().for_each(|acquire| self.check(acquire, index, false));
            self.check(write, index, handed_over.is_some() && !has_written);
            self.join(write, index);
        }
        if kind == Use::Await {
            // It leaves no mark: coming after the release instead would only spare it the wait.
        } else if matches!(kind, Use::Read | Use::Tally) {
            history
                .others
                .retain(|&(earlier, other)| other != kind || self.thread_of(earlier) != self.thread_of(index));
            history.others.push((index, kind));
        } else {
            history.before_release = (kind == Use::Release).then_some(history.write);
            history.write = Some(index);
            history.others.clear();
        }
    }

    fn check(&mut self, earlier: usize, later: usize, is_hand_over: bool) {
        if !self.is_before(earlier, later) {
            self.races.push(Race { earlier, later, is_hand_over });
        }
    }

    fn join(&mut self, earlier: usize, later: usize) {
        let threads = self.by_thread.len();
        for thread in 0..threads {
            let known = self.clocks[earlier * threads + thread];
            let own = &mut self.clocks[later * threads + thread];
            *own = known.max(*own);
        }
    }

    fn thread_of(&self, index: usize) -> usize {
        usize::from(self.steps[index].turn.thread)
    }

    fn is_before(&self, earlier: usize, later: usize) -> bool {
        self.clocks[later * self.by_thread.len() + self.thread_of(earlier)] as usize > earlier
    }

    /// Each thread's first step within the race that does not depend on the race's earlier step.
    fn first_steps(&self, Race { earlier, later, .. }: Race) -> impl Iterator<Item = usize> + Clone {
        let firsts = self.by_thread.iter().filter_map(move |own| own.get(own.partition_point(|step| *step <= earlier)));
        firsts.copied().filter(move |&first| first == later || (first < later && !self.is_before(earlier, first)))
    }

    /// Each thread's first step that is `wanted`, and comes after the step at `earlier` without depending on it.
    pub fn concurrent(&self, earlier: usize, wanted: impl Fn(&Step) -> bool) -> impl Iterator<Item = usize> {
        self.by_thread.iter().filter_map(move |own| {
            let later = own[own.partition_point(|step| *step <= earlier)..].iter().copied();
            later.take_while(|step| !self.is_before(earlier, *step)).find(|step| wanted(&self.steps[*step]))
        })
    }

    /// The turns of all the threads that must move if the later step is to come first.
    pub fn movers(&self, race: Race) -> impl Iterator<Item = Turn> {
        self.first_steps(race)
            .filter(move |&first| self.is_before(first, race.later))
            .map(|first| self.steps[first].turn)
    }

    /// The turns that could begin a run in which the later step comes first.
    pub fn openings(&self, race: Race) -> impl Iterator<Item = Turn> + Clone {
        let is_free =
            move |&step: &usize| self.first_steps(race).all(|other| other == step || !self.is_before(other, step));
        self.first_steps(race).filter(is_free).map(|first| self.steps[first].turn)
    }
}
