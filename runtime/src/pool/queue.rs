//! Decides which task starts next. It knows nothing of threads.
//!
//! Each tenant has a *lane* of tasks, in their order. Lanes take turns, and a lane that has its share of the threads is
//! passed over. After every change, no task waits that could start.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

/// A tenant's identity, and its own limits.
#[derive(Clone, Copy)]
pub struct Share {
    pub tenant: u64,
    pub most_running: usize,
    pub most_waiting: usize,
}

/// Names a waiting task, so that it can be withdrawn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskId {
    /// The tasks of a group, which is one interpreter's, can be withdrawn together.
    group: usize,
    number: u64,
}

struct Lane<T> {
    share: Share,
    running: usize,
    /// The group and the task of each task number.
    waiting: BTreeMap<u64, (usize, T)>,
    ids: BTreeSet<TaskId>,
    /// The lane's key in [`Queue::turns`], while it has waiting tasks.
    turn: Option<u64>,
}

pub(super) struct Queue<T> {
    size: usize,
    pub most_waiting: usize,
    /// Whether each tenant must leave room for others.
    is_shared: bool,
    /// Only the tenants that have tasks have lanes.
    lanes: HashMap<u64, Lane<T>>,
    /// The tenants that have waiting tasks, in the order of their turns.
    turns: BTreeMap<u64, u64>,
    /// The tasks that count as running, but that no thread has taken yet, with their tenants.
    started: VecDeque<(u64, T)>,
    running: usize,
    /// The sum of [`crowding`] over the lanes.
    crowded: usize,
    waiting: usize,
    /// Numbers both tasks and turns.
    clock: u64,
}

/// How much a tenant with this many running tasks shrinks the shares of others. A single task counts for nothing, since
/// many light tenants would otherwise cut every share to one thread.
fn crowding(running: usize) -> usize {
    if running > 1 { running } else { 0 }
}

impl<T> Queue<T> {
    pub fn new(size: usize, most_waiting: usize, is_shared: bool) -> Queue<T> {
        let (lanes, turns, started, running, crowded, waiting, clock) = Default::default();
        Queue { size, most_waiting, is_shared, lanes, turns, started, running, crowded, waiting, clock }
    }

    pub fn running(&self) -> usize {
        self.running
    }

    pub fn waiting(&self) -> usize {
        self.waiting
    }

    /// Whether a tenant that runs `running` tasks may start another. It gets half of what the busy tenants leave.
    fn may_start(&self, share: Share, running: usize) -> bool {
        let left = self.size - (self.crowded - crowding(running));
        let fair = if self.is_shared { (left / 2).max(1) } else { self.size };
        self.running < self.size && running < fair.min(share.most_running)
    }

    /// Whether a tenant with `waiting` tasks may add another. It leaves as many places free as it takes.
    fn may_wait(&self, share: Share, waiting: usize) -> bool {
        let free = self.most_waiting.saturating_sub(self.waiting);
        waiting < share.most_waiting && free > if self.is_shared { waiting } else { 0 }
    }

    /// Starts `task` or makes it wait. Gives it back if there is no room.
    pub fn push(&mut self, share: Share, group: usize, task: T) -> Result<TaskId, T> {
        let (running, waiting) =
            self.lanes.get(&share.tenant).map_or((0, 0), |lane| (lane.running, lane.waiting.len()));
        let starts = waiting == 0 && self.may_start(share, running);
        if !starts && !self.may_wait(share, waiting) {
            return Err(task);
        }
        self.clock += 1;
        let id = TaskId { group, number: self.clock };
        let lane = self.lanes.entry(share.tenant).or_insert_with(|| {
            let (running, waiting, ids, turn) = Default::default();
            Lane { share, running, waiting, ids, turn }
        });
        if starts {
            self.start(share.tenant, task);
        } else {
            lane.waiting.insert(id.number, (group, task));
            lane.ids.insert(id);
            self.waiting += 1;
            self.tidy(share.tenant);
        }
        Ok(id)
    }

    fn lane(&mut self, tenant: u64) -> &mut Lane<T> {
        self.lanes.get_mut(&tenant).expect("a tenant with tasks has a lane")
    }

    fn change_running(&mut self, tenant: u64, change: fn(usize) -> usize) {
        let before = self.lane(tenant).running;
        self.lane(tenant).running = change(before);
        self.running = change(self.running);
        self.crowded = self.crowded - crowding(before) + crowding(change(before));
    }

    fn start(&mut self, tenant: u64, task: T) {
        self.change_running(tenant, |count| count + 1);
        self.started.push_back((tenant, task));
    }

    /// Gives a lane the last turn if it needs one, and removes what it no longer needs.
    fn tidy(&mut self, tenant: u64) {
        let Some(lane) = self.lanes.get_mut(&tenant) else { return };
        if lane.waiting.is_empty() {
            lane.turn.take().map(|turn| self.turns.remove(&turn));
            if lane.running == 0 {
                self.lanes.remove(&tenant);
            }
        } else if lane.turn.is_none() {
            self.clock += 1;
            self.turns.insert(*lane.turn.insert(self.clock), tenant);
        }
    }

    /// The next task for a thread to run, and its tenant.
    pub fn take_started(&mut self) -> Option<(u64, T)> {
        self.started.pop_front()
    }

    /// Notes that one of the tenant's tasks has ended, and starts those that now can.
    pub fn finish(&mut self, tenant: u64) {
        self.change_running(tenant, |count| count - 1);
        self.tidy(tenant);
        while let Some((turn, tenant)) = self.next_turn() {
            self.turns.remove(&turn);
            let lane = self.lane(tenant);
            lane.turn = None;
            let first = lane.waiting.first_key_value().map(|(&number, &(group, _))| TaskId { group, number });
            if let Some(task) = first.and_then(|id| self.remove(tenant, id)) {
                self.start(tenant, task);
            }
            self.tidy(tenant);
        }
    }

    /// Only a lane with running tasks is passed over, so this looks at no more lanes than there are threads.
    fn next_turn(&self) -> Option<(u64, u64)> {
        let may_start = |lane: &Lane<T>| self.may_start(lane.share, lane.running);
        let mut turns = self.turns.iter().take_while(|_| self.running < self.size);
        turns.find(|(_, tenant)| may_start(&self.lanes[tenant])).map(|(&turn, &tenant)| (turn, tenant))
    }

    fn remove(&mut self, tenant: u64, id: TaskId) -> Option<T> {
        let lane = self.lanes.get_mut(&tenant)?;
        let (_, task) = lane.waiting.remove(&id.number)?;
        lane.ids.remove(&id);
        self.waiting -= 1;
        Some(task)
    }

    /// Takes a task out, unless it has started.
    pub fn withdraw(&mut self, tenant: u64, id: TaskId) -> Option<T> {
        let task = self.remove(tenant, id);
        self.tidy(tenant);
        task
    }

    /// Takes out the waiting tasks of `group`.
    pub fn withdraw_group(&mut self, tenant: u64, group: usize) -> Vec<T> {
        let range = TaskId { group, number: 0 }..=TaskId { group, number: u64::MAX };
        let lane = self.lanes.get(&tenant);
        let ids: Vec<_> = lane.iter().flat_map(|lane| lane.ids.range(range.clone())).copied().collect();
        ids.into_iter().filter_map(|id| self.withdraw(tenant, id)).collect()
    }
}
