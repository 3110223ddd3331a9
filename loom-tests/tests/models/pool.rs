//! The threads of a pool, which sleep, retire and start again while tasks arrive.

use std::sync::Arc;
use std::time::Duration;

use loom::sync::mpsc::{Sender, channel};
use modelled_runtime::pool::{Share, Spawn, Workers};

/// Runs `body` with a pool, and then closes the pool and waits for its threads.
fn with_pool(size: usize, idle_timeout: Duration, body: fn(&Arc<Workers>)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(move || {
        let spawn: Spawn = Box::new(|work| {
            loom::thread::spawn(work);
            Ok(())
        });
        let (workers, (sender, ended)) = (Workers::new(size, 8, false, spawn), channel());
        workers.set_idle_timeout(idle_timeout);
        body(&workers);
        workers.close(Box::new(move || sender.send(()).unwrap()));
        ended.recv().unwrap();
        let load = workers.load();
        assert_eq!((load.threads, load.running, load.waiting), (0, 0, 0));
    });
}

fn submit(workers: &Arc<Workers>, done: &Sender<u32>, number: u32) {
    let (share, done) = (Share { tenant: 0, most_running: 8, most_waiting: 8 }, done.clone());
    let submitted = workers.submit(
        share,
        0,
        Box::new(move |permit| {
            drop(permit);
            done.send(number).unwrap();
        }),
    );
    submitted.unwrap();
}

fn one_task_after_another(workers: &Arc<Workers>) {
    let (done, results) = channel();
    for number in 0..2 {
        submit(workers, &done, number);
        assert_eq!(results.recv().unwrap(), number);
    }
}

#[test]
fn a_task_that_arrives_as_the_worker_falls_asleep_is_run() {
    with_pool(1, Duration::MAX, one_task_after_another);
}

#[test]
fn a_task_that_arrives_as_the_worker_retires_is_run() {
    with_pool(1, Duration::ZERO, one_task_after_another);
}

#[test]
fn a_task_that_waits_for_room_runs_next() {
    with_pool(1, Duration::MAX, |workers| {
        let (done, results) = channel();
        (0..2).for_each(|number| submit(workers, &done, number));
        assert_eq!([results.recv().unwrap(), results.recv().unwrap()], [0, 1]);
    });
}
