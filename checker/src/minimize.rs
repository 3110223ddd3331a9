//! Makes a failing run simpler: fewer interrupts, then fewer preemptions, then fewer switches.

use std::time::{Duration, Instant};

use crate::run::Guide;
use crate::{Plan, Runner, Terms, Trace, Turn, TurnKind};

const MOST_TRIES: usize = 400;
/// It stops after the first of these times if it has made so many tries, and otherwise after the second.
const ENOUGH_TRIES: usize = 40;
const PATIENCE: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];

fn stretches(trace: &Trace) -> Vec<Vec<Turn>> {
    let turns: Vec<_> = trace.steps.iter().skip(1).map(|step| step.turn).collect();
    turns.chunk_by(|one, next| one.thread == next.thread).map(<[Turn]>::to_vec).collect()
}

fn complexity(trace: &Trace) -> (usize, usize, usize) {
    let disturbances = trace.steps.iter().filter(|step| step.turn.kind != TurnKind::Run).count();
    (disturbances, trace.preemptions(), stretches(trace).len())
}

/// The simplifications that concern the stretch at `place`.
fn variants(stretches: &[Vec<Turn>], place: usize) -> Vec<Vec<Turn>> {
    let thread = stretches[place][0].thread;
    let mut variants = vec![stretches[..place].concat()];
    if stretches[place].iter().any(|turn| turn.kind != TurnKind::Run) {
        let mut calm = stretches.to_vec();
        calm[place].fill(Turn::run(thread));
        variants.push(calm.concat());
    }
    if let Some(next) = (place + 1..stretches.len()).find(|next| stretches[*next][0].thread == thread) {
        let (mut sooner, mut later) = (stretches.to_vec(), stretches.to_vec());
        sooner[place + 1..=next].rotate_right(1);
        later[place..next].rotate_left(1);
        variants.extend([sooner.concat(), later.concat()]);
    }
    variants
}

pub(crate) fn minimize(mut best: Trace, terms: &Terms, runner: &mut impl Runner) -> Trace {
    let (began, mut tries, mut place) = (Instant::now(), 0, 0);
    while tries < MOST_TRIES && began.elapsed() < PATIENCE[usize::from(tries < ENOUGH_TRIES)] {
        let stretches = stretches(&best);
        if place >= stretches.len() {
            break;
        }
        let mut traces = variants(&stretches, place).into_iter().map(|turns| {
            tries += 1;
            runner.run(&Plan::guided(Guide::Follow(turns.into()), terms))
        });
        match traces.find(|trace| trace.ending == best.ending && complexity(trace) < complexity(&best)) {
            Some(simpler) => (best, place) = (simpler, 0),
            None => place += 1,
        }
    }
    best
}
