//! The signal that wakes a thread out of a system call, as a host sees it.

use std::io::Read;
use std::process::Command;
use std::time::Duration;

use pyweft::{Capability, Error, Exception, Interpreter, Module};
use pyweft_system::constants;
use pyweft_system::signal::{self, Disposition, SIGKILL, SIGSEGV, SignalSet};

use crate::{MOMENT, eventually, exception, function_in};

const BLOCKS: &str =
    "import os\ndef f():\n ends = os.pipe()\n try: os.read(ends[0], 1)\n finally: [os.close(end) for end in ends]";

fn with_files() -> pyweft::Builder {
    Interpreter::builder().allow(Capability::Files)
}

#[test]
fn a_call_wakes_on_a_thread_where_the_host_blocks_every_signal() {
    let blocks = function_in(&with_files().build().unwrap(), BLOCKS);
    let block = constants::SIGNALS.get("SIG_BLOCK").unwrap() as i32;
    // The second time, the runtime has unblocked its signal on this thread once already.
    for _ in 0..2 {
        SignalSet::asynchronous().apply_to_mask(block).unwrap();
        assert!(matches!(blocks.call::<()>(()).timeout(MOMENT).run(), Err(Error::TimedOut { .. })));
    }
}

#[test]
fn host_code_is_never_signalled() {
    let (ours, _theirs) = pyweft_system::forks::Channel::pair().unwrap();
    ours.set_read_timeout(Some(Duration::from_millis(2))).unwrap();
    let was_signalled = move || (&ours).read(&mut [0]).unwrap_err().kind() == std::io::ErrorKind::Interrupted;
    let py = with_files().module(Module::new("host").function("was_signalled", was_signalled)).build().unwrap();
    let source = "
import host, os, pyweft
silent, _ = os.pipe()
for _ in range(100):
    try:
        with pyweft.timeout(0.001): os.read(silent, 1)
    except TimeoutError:
        assert not host.was_signalled()
";
    py.load("rules.py", source).unwrap();
    let job = py.spawn_source("worker.py", "import host\nwhile True: assert not host.was_signalled()").unwrap();
    eventually(|| py.threads().iter().any(|thread| !thread.stack.is_empty()));
    job.interrupt(Exception::new("TimeoutError", ""));
    assert_eq!(exception(job.join()).type_name(), "TimeoutError");
}

#[test]
fn an_awaited_call_has_its_callers_mask_and_not_the_pools() {
    let py = Interpreter::builder().allow(Capability::Processes).build().unwrap();
    let blocked = function_in(&py, "import signal\ndef f(): return len(signal.pthread_sigmask(signal.SIG_BLOCK, []))");
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let awaited = runtime.block_on(blocked.call::<usize>(()).into_future()).unwrap();
    assert_eq!(awaited, SignalSet::blocked().members().count());
}

/// A process has one such signal, so this runs itself in a new one.
#[test]
fn the_host_can_choose_the_signal() {
    const CHOSEN: i32 = 40;
    if std::env::var_os("PYWEFT_CHOOSES_SIGNAL").is_none() {
        let mut again = Command::new(std::env::current_exe().unwrap());
        let output = again.arg("the_host_can_choose_the_signal").env("PYWEFT_CHOOSES_SIGNAL", "1").output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("1 passed"), "{report}");
    }
    let refuses = |number| matches!(with_files().wake_signal(number).build(), Err(Error::WakeSignal(_)));
    assert!([0, 1000, SIGKILL, SIGSEGV].into_iter().all(refuses));
    let blocks = function_in(&with_files().wake_signal(CHOSEN).build().unwrap(), BLOCKS);
    assert!(matches!(blocks.call::<()>(()).timeout(MOMENT).run(), Err(Error::TimedOut { .. })));
    assert!(refuses(CHOSEN + 1) && !refuses(CHOSEN));
    assert!(SignalSet::of([CHOSEN]).for_program().members().next().is_none());
    assert!((34..signal::SIGNAL_COUNT).all(|number| signal::disposition(number) == Ok(Disposition::Default)));
}
