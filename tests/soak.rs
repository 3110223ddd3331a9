//! Many calls, half of them `async def` and a third of them stopped at random points. The rest must not notice.
//!
//! `CALLS=100000 cargo test --release --test soak -- --nocapture` is the long run.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pyweft::{Capability, Capture, Error, Interpreter, Module, Namespace};

const RULES: &str = r#"
import asyncio, gzip, io, logging, sys, tempfile, threading
from concurrent.futures import ThreadPoolExecutor
import host

POOL, request = ThreadPoolExecutor(2), threading.local()
log = logging.getLogger("rules")
log.addHandler(logging.StreamHandler(sys.stdout))

class Session:
    def __init__(self, number): self.number = number
    def __del__(self):
        if hasattr(self, "number"): print(f"{self.number}\n", end="")

def plain(number):
    assert not vars(request)
    request.session = Session(number)
    log.warning("%d", number)
    POOL.submit(print, f"{number}\n", end="").result()
    with tempfile.TemporaryFile() as file:
        with gzip.GzipFile(fileobj=file, mode="wb", compresslevel=1) as packed:
            packed.write(b"%d" % number)
        file.seek(0)
        return host.double(int(gzip.decompress(file.read())))

async def asynchronous(number):
    assert not vars(request)
    request.session = Session(number)
    async def say():
        await asyncio.sleep(0)
        log.warning("%d", number)
    async with asyncio.TaskGroup() as group:
        group.create_task(say())
        await asyncio.get_running_loop().run_in_executor(POOL, lambda: print(f"{number}\n", end=""))
    return host.double(number)
"#;

const CLIENTS: usize = 8;
const PATIENCE: Duration = Duration::from_secs(60);

struct Service {
    rules: Namespace,
    next: AtomicU64,
    /// How long an undisturbed call has lately taken, in microseconds.
    usual: AtomicU64,
    stopped: AtomicU64,
}

impl Service {
    async fn serve(&self, number: u64) {
        let rule = self.rules.function(["plain", "asynchronous"][number as usize % 2]).unwrap();
        let (log, started) = (Capture::new(1 << 16), std::time::Instant::now());
        let call = rule.call::<u64>((number,)).stdout(&log).memory_budget(16 << 20);
        let random = number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let moment = Duration::from_micros(random % self.usual.load(Relaxed).max(1));
        let result = match number % 9 {
            0 | 3 => call.timeout(moment).await,
            6 => tokio::time::timeout(moment, call.into_future()).await.unwrap_or(Err(Error::ShutDown)),
            _ => {
                assert_eq!(call.timeout(PATIENCE).await.unwrap(), 2 * number);
                assert_eq!(log.text(), format!("{number}\n").repeat(3));
                self.usual.store((3 * self.usual.load(Relaxed) + started.elapsed().as_micros() as u64) / 4, Relaxed);
                return;
            }
        };
        assert!(matches!(result, Ok(_) | Err(Error::TimedOut { .. } | Error::ShutDown)), "{result:?}");
        assert!(log.text().lines().all(|line| line == number.to_string()), "{number} printed {:?}", log.text());
        self.stopped.fetch_add(result.is_err().into(), Relaxed);
    }

    async fn client(self: Arc<Self>, last: u64) {
        while let Ok(number) = self.next.try_update(Relaxed, Relaxed, |next| (next < last).then_some(next + 1)) {
            self.serve(number).await;
        }
    }
}

fn count(folder: &str) -> usize {
    std::fs::read_dir(folder).unwrap().count()
}

#[test]
fn stopped_calls_harm_no_other_and_leak_nothing() {
    let calls: u64 = std::env::var("CALLS").map_or(900, |text| text.parse().unwrap());
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap();
    let host = Module::new("host").async_function("double", |number: u64| async move { 2 * number });
    let py = Interpreter::builder().module(host).allow(Capability::Files).pool_size(CLIENTS).build().unwrap();
    let rules = py.load("rules.py", RULES).unwrap();
    let service = Arc::new(Service { rules, next: 0.into(), usual: 1000.into(), stopped: 0.into() });
    let descriptors = count("/proc/self/fd");
    let mut memory = Vec::new();
    for tenth in 1..=10 {
        let clients: Vec<_> =
            (0..CLIENTS).map(|_| runtime.spawn(Arc::clone(&service).client(calls * tenth / 10))).collect();
        clients.into_iter().for_each(|client| runtime.block_on(client).unwrap());
        // The calls whose futures were dropped may still be cleaning up.
        while py.threads().len() > 2 {
            std::thread::sleep(Duration::from_millis(1));
        }
        let (threads, open, used) = (count("/proc/self/task"), count("/proc/self/fd"), py.memory_used() >> 10);
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap().trim();
        println!(
            "{} calls: {threads} threads, {open} descriptors, {used} kB counted, {resident} resident",
            calls * tenth / 10
        );
        assert!(threads <= CLIENTS + 10, "{threads} threads");
        py.import("gc").unwrap().call_method::<usize>("collect", ()).run().unwrap();
        assert_eq!(count("/proc/self/fd"), descriptors);
        memory.push(py.memory_used());
    }
    println!("{} calls were stopped", service.stopped.load(Relaxed));
    assert!(service.stopped.load(Relaxed) > calls / 10);
    assert!(memory[9] < memory[4] + (2 << 20), "{memory:?}");
}
