//! Holds the reduced searches to one with no reduction: on seeded random programs, they must meet the same outcomes.
//!
//! `PROGRAMS=100000 cargo test --release -p pyweft-checker` tries more programs.

mod machine;

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use machine::{Machine, Outcome, Program};
use pyweft_checker::{Conclusion, Ending, Options, Plan, Runner, Shard, Terms, Trace, explore};

fn programs() -> impl Iterator<Item = (u64, Program)> {
    let count = std::env::var("PROGRAMS").map_or(300, |count| count.parse().unwrap());
    (0..count).map(|seed| (seed, Program::random(seed)))
}

fn options(preemptions: Option<u32>, seed: u64) -> Options {
    let terms = Terms { interrupts: u32::from(seed.is_multiple_of(3)), ..Terms::default() };
    Options { preemptions, is_bound_strict: true, terms, ..Options::default() }
}

/// The number of runs from each state, with so many preemptions left.
type Counts<'a> = HashMap<(Machine<'a>, Option<u32>), u64>;

/// Takes every turn at every point.
fn count_runs<'a>(state: (Machine<'a>, Option<u32>), counts: &mut Counts<'a>) -> u64 {
    if let Some(known) = counts.get(&state) {
        return *known;
    }
    let (machine, preemptions) = &state;
    let runs = machine.point().map_or(1, |point| {
        let affordable = point.turns.iter().filter(|turn| *preemptions != Some(0) || !point.is_preemption(**turn));
        let runs_after = |&turn| {
            let mut next = machine.clone();
            next.step(turn, &mut |_, _| ());
            count_runs((next, preemptions.map(|left| left - u32::from(point.is_preemption(turn)))), counts)
        };
        affordable.map(runs_after).sum()
    });
    *counts.entry(state).or_insert(runs)
}

fn unreduced(program: &Program, options: &Options) -> (HashSet<Outcome>, u64) {
    let mut counts = Counts::new();
    let runs = count_runs((Machine::new(program, options.terms.interrupts), options.preemptions), &mut counts);
    let ends = counts.into_keys().filter(|(machine, _)| machine.point().is_none());
    (ends.map(|(machine, _)| machine.outcome).collect(), runs)
}

/// Fails the runs whose outcome the function picks.
struct Judge<'a, F>(&'a Program, &'a F);

impl<F: Fn(Outcome) -> bool> Runner for Judge<'_, F> {
    fn run(&mut self, plan: &Plan) -> Trace {
        let (mut trace, outcome) = self.0.run(plan);
        if self.1(outcome) {
            trace.ending = Ending::Failed("picked".into());
        }
        trace
    }
}

fn reduced(program: &Program, options: &Options) -> (HashSet<Outcome>, Conclusion, u64) {
    let outcomes = Mutex::new(HashSet::new());
    let note = |outcome| {
        outcomes.lock().unwrap().insert(outcome);
        false
    };
    let found = explore(options, || Judge(program, &note), |_| ());
    (outcomes.into_inner().unwrap(), found.conclusion, found.progress.schedules)
}

fn assert_covers(met: &HashSet<Outcome>, wanted: &HashSet<Outcome>, seed: u64, program: &Program, options: &Options) {
    let missed = wanted.difference(met).next();
    assert!(missed.is_none(), "seed {seed}: {program:?}\nwith {options:?}\nmissed {missed:?}");
}

#[test]
fn the_search_with_no_bound_meets_every_outcome_in_far_fewer_runs() {
    let (mut all_runs, mut reduced_runs) = (0, 0);
    for (seed, program) in programs() {
        let options = options(None, seed);
        let ((wanted, all), (met, conclusion, runs)) = (unreduced(&program, &options), reduced(&program, &options));
        assert_eq!(conclusion, Conclusion::Exhausted);
        assert_covers(&met, &wanted, seed, &program, &options);
        (all_runs, reduced_runs) = (all_runs + all, reduced_runs + runs);
    }
    assert!(100 * reduced_runs < all_runs, "{reduced_runs} of {all_runs}");
}

#[test]
fn shards_together_meet_every_outcome_within_the_bound() {
    for (seed, program) in programs() {
        for bound in 0..=2 {
            let whole = options(Some(bound), seed);
            // With so many shards nothing is dealt out, and the bounded tree runs alone and to its end.
            let alone = Options { shard: Shard { index: 0, count: 1 << 20 }, ..whole.clone() };
            let wanted = unreduced(&program, &whole).0;
            assert_covers(&reduced(&program, &alone).0, &wanted, seed, &program, &alone);
            let shards = (0..2).map(|index| Options { shard: Shard { index, count: 2 }, ..whole.clone() });
            let met = shards.flat_map(|options| reduced(&program, &options).0).collect();
            assert_covers(&met, &wanted, seed, &program, &whole);
        }
    }
}

#[test]
fn a_verdict_claims_no_more_than_was_searched() {
    for (seed, program) in programs() {
        let options = Options { jobs: 1 + seed as usize % 2, ..options(Some(seed as u32 / 2 % 4), seed) };
        let (met, conclusion, _) = reduced(&program, &options);
        let claimed =
            Options { preemptions: options.preemptions.filter(|_| conclusion == Conclusion::Bounded), ..options };
        assert_covers(&met, &unreduced(&program, &claimed).0, seed, &program, &claimed);
    }
}

#[test]
fn a_failure_replays_and_has_the_fewest_preemptions() {
    let mut needing_one = 0;
    for (seed, program) in programs().filter(|(seed, _)| options(None, *seed).terms.interrupts == 0) {
        let [easy, harder] = [0, 1].map(|bound| unreduced(&program, &options(Some(bound), seed)).0);
        if harder.is_subset(&easy) {
            continue;
        }
        let is_picked = |outcome| harder.contains(&outcome) && !easy.contains(&outcome);
        for (random, most) in [(None, 1), (Some(seed), 3)] {
            let options = Options { seed: random, ..options(Some(1), seed) };
            let Conclusion::Failed(schedule) = explore(&options, || Judge(&program, &is_picked), |_| ()).conclusion
            else {
                panic!("seed {seed}: no failure was found");
            };
            let (trace, outcome) = program.run(&Plan::replay(schedule.to_string().parse().unwrap()));
            assert!(is_picked(outcome) && trace.preemptions() <= most, "seed {seed}: {schedule}");
        }
        needing_one += 1;
    }
    assert!(needing_one > 0);
}
