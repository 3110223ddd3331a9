//! The queue of the JIT's thread, which retires as soon as it is idle here.

use std::sync::Arc;
use std::time::Duration;

use loom::sync::atomic::AtomicBool;
use loom::sync::atomic::Ordering::Relaxed;
use modelled_runtime::WorkQueue;

type Job = Arc<AtomicBool>;

#[test]
fn a_job_that_arrives_as_the_thread_retires_is_run() {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(|| {
        let (queue, jobs) = (Arc::new(WorkQueue::<Job>::default()), [Job::default(), Job::default()]);
        let mut threads = Vec::new();
        for job in &jobs {
            let served = Arc::clone(&queue);
            let serve = move || served.serve(Duration::ZERO, |job| assert!(!job.swap(true, Relaxed)));
            let start = || {
                threads.push(loom::thread::spawn(serve));
                Ok::<(), ()>(())
            };
            queue.push(Arc::clone(job), start).unwrap();
        }
        queue.wait_until(|| jobs.iter().all(|job| job.load(Relaxed)));
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}
