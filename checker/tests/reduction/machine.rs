//! Small random programs, and a machine that runs them.

use fastrand::Rng;
use pyweft_checker::{Ending, Plan, Point, Run, ThreadNumber, Trace, Turn, TurnKind, Use};

const VARIABLES: usize = 3;
const LOCKS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Read(usize),
    Write(usize),
    Tally(usize),
    /// Skips the next operation if the variable is not zero.
    SkipIfSet(usize),
    Acquire(usize),
    /// Gives way, then takes the lock if it is free.
    AcquireInTime(usize),
    /// Does nothing unless the thread holds the lock.
    Release(usize),
    /// Takes the lock, writes the variable and lets go, all in one step.
    WriteLocked(usize, usize),
    Sleep,
    /// An interrupt here skips the next operation.
    Poll,
    Start(usize),
    Join(usize),
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Program {
    threads: Vec<Vec<Op>>,
    /// How many run from the beginning.
    started: usize,
}

fn random_ops(rng: &mut Rng, room: usize, depth: usize) -> Vec<Op> {
    let mut ops = Vec::new();
    while ops.len() < room {
        let (variable, lock) = (rng.usize(..VARIABLES), rng.usize(..LOCKS));
        match rng.usize(..16) {
            0..3 => ops.push(Op::Read(variable)),
            3..7 => ops.push(Op::Write(variable)),
            7 => ops.push(Op::Tally(variable)),
            8 | 9 => ops.extend([Op::SkipIfSet(variable), Op::Write(rng.usize(..VARIABLES))]),
            10 => ops.push(Op::Sleep),
            11 => ops.push(Op::WriteLocked(lock, variable)),
            12 => ops.push(Op::Poll),
            _ if depth < 2 => {
                ops.push(if rng.usize(..5) == 0 { Op::AcquireInTime(lock) } else { Op::Acquire(lock) });
                ops.extend(random_ops(rng, 1, depth + 1));
                ops.push(Op::Release(lock));
            }
            _ => {}
        }
    }
    ops
}

impl Program {
    pub fn random(seed: u64) -> Program {
        let rng = &mut Rng::with_seed(seed);
        let count = rng.usize(2..=4);
        let mut threads: Vec<_> = (0..count).map(|_| random_ops(rng, 8 / count, 0)).collect();
        let started = if rng.bool() { count } else { count - 1 };
        if started < count {
            let place = rng.usize(..=threads[0].len());
            threads[0].insert(place, Op::Start(started));
            threads[0].extend([Op::Join(started), Op::Read(0)].into_iter().take(rng.usize(..3)));
        }
        Program { threads, started }
    }

    pub fn run(&self, plan: &Plan) -> (Trace, Outcome) {
        let (mut machine, mut run) = (Machine::new(self, plan.terms().interrupts), Run::new(plan.clone()));
        let mut locations = vec![None; VARIABLES + LOCKS + 2 * self.threads.len()];
        while let Some(point) = machine.point() {
            let turn = run.choose(point).expect("the machine repeats itself");
            machine.step(turn, &mut |place, kind| {
                let location = *locations[place].get_or_insert_with(|| run.new_location(place as u16 % 3));
                run.access(location, kind);
            });
        }
        (run.finish(Ending::Passed), machine.outcome)
    }
}

/// All that a run lets anybody see. A deadlock is one more outcome.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Outcome {
    variables: [u32; VARIABLES],
    seen: Vec<Vec<u32>>,
    positions: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Status {
    Unborn,
    Newborn,
    Ready,
    Blocked,
    /// In the middle of an `AcquireInTime`.
    Resting,
    Ended,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Machine<'a> {
    program: &'a Program,
    statuses: Vec<Status>,
    holders: [Option<usize>; LOCKS],
    running: Option<ThreadNumber>,
    interrupts_left: u32,
    is_interruptible: bool,
    is_over: bool,
    pub outcome: Outcome,
}

impl Machine<'_> {
    pub fn new(program: &Program, interrupts: u32) -> Machine<'_> {
        let count = program.threads.len();
        let status = |thread| if thread < program.started { Status::Ready } else { Status::Unborn };
        let outcome = Outcome { seen: vec![Vec::new(); count], positions: vec![0; count], ..Outcome::default() };
        let statuses = (0..count).map(status).collect();
        Machine {
            program,
            statuses,
            holders: [None; LOCKS],
            running: None,
            interrupts_left: interrupts,
            is_interruptible: interrupts > 0,
            is_over: false,
            outcome,
        }
    }

    fn op(&self, thread: usize) -> Option<Op> {
        self.program.threads[thread].get(self.outcome.positions[thread]).copied()
    }

    fn must_wait(&self, thread: usize) -> bool {
        match self.op(thread) {
            Some(Op::Acquire(lock) | Op::WriteLocked(lock, _)) => self.holders[lock].is_some(),
            Some(Op::Join(other)) => self.statuses[other] != Status::Ended,
            _ => false,
        }
    }

    pub fn point(&self) -> Option<Point> {
        let is_stuck = |thread: usize| self.statuses[thread] == Status::Blocked && self.must_wait(thread);
        let is_live = |thread: &usize| !matches!(self.statuses[*thread], Status::Unborn | Status::Ended);
        let live = (0..self.statuses.len()).filter(is_live);
        let mut turns: Vec<_> = live.clone().filter(|it| !is_stuck(*it)).map(|it| Turn::run(it as u16)).collect();
        turns.sort_by_key(|turn| Some(turn.thread) != self.running);
        let is_last_resort = turns.is_empty();
        if is_last_resort {
            // One more thread ends the run.
            turns.push(Turn::run(self.statuses.len() as u16));
        }
        let is_at_poll = |thread: usize| matches!(self.op(thread), Some(Op::Poll));
        let interruptible = live.filter(|it| self.interrupts_left > 0 && (is_stuck(*it) || is_at_poll(*it)));
        turns.extend(interruptible.map(|it| Turn { thread: it as u16, kind: TurnKind::Interrupt }));
        (!self.is_over).then_some(Point { turns, running: self.running, is_last_resort, ..Point::default() })
    }

    pub fn step(&mut self, turn: Turn, access: &mut dyn FnMut(usize, Use)) {
        let (thread, birth) = (usize::from(turn.thread), |thread| VARIABLES + LOCKS + 2 * thread);
        self.is_over = thread == self.statuses.len();
        if self.is_over {
            return;
        }
        let status = std::mem::replace(&mut self.statuses[thread], Status::Ready);
        self.running = Some(turn.thread);
        if status == Status::Newborn {
            access(birth(thread), Use::Acquire);
        }
        let op = self.op(thread).expect("a live thread has an operation");
        let awaited = match op {
            Op::Acquire(lock) | Op::WriteLocked(lock, _) => Some(VARIABLES + lock),
            Op::Join(other) => Some(birth(other) + 1),
            _ => None,
        };
        if turn.kind == TurnKind::Interrupt {
            awaited.into_iter().for_each(|place| access(place, Use::Read));
            self.interrupts_left -= 1;
            self.outcome.seen[thread].push(u32::MAX - self.outcome.positions[thread] as u32);
            self.outcome.positions[thread] += 1 + usize::from(awaited.is_none());
        } else if let Some(place) = awaited.filter(|_| self.must_wait(thread)) {
            access(place, if self.is_interruptible { Use::Read } else { Use::Await });
            (self.statuses[thread], self.running) = (Status::Blocked, None);
        } else if matches!(op, Op::AcquireInTime(_)) && status != Status::Resting {
            (self.statuses[thread], self.running) = (Status::Resting, None);
        } else {
            awaited
                .into_iter()
                .for_each(|place| access(place, if self.is_interruptible { Use::Write } else { Use::Acquire }));
            self.perform(op, thread, access);
        }
        if self.op(thread).is_none() {
            access(birth(thread) + 1, Use::Release);
            (self.statuses[thread], self.running) = (Status::Ended, None);
        }
    }

    fn perform(&mut self, op: Op, thread: usize, access: &mut dyn FnMut(usize, Use)) {
        let Outcome { variables, seen, positions } = &mut self.outcome;
        positions[thread] += 1;
        let mark = (100 * thread + positions[thread]) as u32;
        match op {
            Op::Read(variable) | Op::SkipIfSet(variable) => {
                access(variable, Use::Read);
                seen[thread].push(variables[variable]);
                positions[thread] += usize::from(matches!(op, Op::SkipIfSet(_)) && variables[variable] != 0);
            }
            Op::Write(variable) | Op::WriteLocked(_, variable) => {
                access(variable, Use::Write);
                seen[thread].push(std::mem::replace(&mut variables[variable], mark));
                if let Op::WriteLocked(lock, _) = op {
                    access(VARIABLES + lock, Use::Release);
                }
            }
            Op::Tally(variable) => {
                access(variable, Use::Tally);
                variables[variable] += 1000;
            }
            Op::Acquire(lock) => self.holders[lock] = Some(thread),
            Op::AcquireInTime(lock) => {
                access(VARIABLES + lock, if self.holders[lock].is_none() { Use::Write } else { Use::Read });
                seen[thread].push(u32::from(*self.holders[lock].get_or_insert(thread) == thread));
            }
            Op::Release(lock) if self.holders[lock] == Some(thread) => {
                access(VARIABLES + lock, Use::Release);
                self.holders[lock] = None;
            }
            Op::Start(other) => {
                access(VARIABLES + LOCKS + 2 * other, Use::Release);
                (self.statuses[other], self.running) = (Status::Newborn, None);
            }
            Op::Sleep => self.running = None,
            Op::Release(_) | Op::Poll | Op::Join(_) => {}
        }
    }
}
