//! Checkpoints: taking a process back to an earlier moment, which costs far less than a new fork.
//!
//! A process is its memory, its registers, and its state in the kernel. [`Checkpoint::take`] saves the first two, and
//! installs a `filter` under which system calls can only add to the third: threads, mappings and descriptors.
//! [`rewind`] removes those, restores the `memory`, and returns from `take` again. Code therefore never sees that it has
//! run before, just as in a fork.
//!
//! Any other system call ends the process before it has an effect, so the work can be done again in a plain fork.

mod filter;
mod memory;

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_long, c_void};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getpid, setrlimit};
use rustix::thread::{self, CpuSet};

use self::filter::privileged;
use self::memory::Image;
use crate::process::exit_now;
use crate::signal::{self, SignalSet};

/// The exit code of a process that needed a system call which the filter refuses, or that could not be rewound.
const GAVE_UP: i32 = 78;
/// How long the other threads get to end.
const PATIENCE: Duration = Duration::from_secs(1);

static CHECKPOINT: OnceLock<Checkpoint> = OnceLock::new();

struct Context(UnsafeCell<MaybeUninit<libc::ucontext_t>>);

pub struct Checkpoint {
    image: Image,
    /// The folder that lists the threads.
    threads: File,
    /// The descriptors that were open, in order.
    descriptors: Vec<Range<usize>>,
    processors: CpuSet,
    /// Where `take` goes on.
    saved: Context,
    /// Runs `save` or `restore` on a stack that is not itself restored.
    helper: Context,
    was_rewound: AtomicBool,
}

// SAFETY: only the main thread uses the contexts and the image.
unsafe impl Sync for Checkpoint {}
// SAFETY: as for `Sync`.
unsafe impl Send for Checkpoint {}

impl Checkpoint {
    /// Returns now, and again after each [`rewind`]. A process takes only one, while it has one thread.
    ///
    /// In a fork, a rewind restores only the pages that are no longer shared with the parent. Elsewhere it restores all.
    /// After a failure the process may be under the filter, and can only exit.
    pub fn take() -> io::Result<&'static Checkpoint> {
        let (threads, pages) = (File::open("/proc/self/task")?, File::open("/proc/self/pagemap")?);
        let (descriptors, processors) = (open_descriptors()?, thread::sched_getaffinity(None)?);
        if CHECKPOINT.get().is_some() || !wait_until_alone(&threads, || {}) {
            return Err(io::Error::other("only a process with one thread can take a checkpoint, and only once"));
        }
        // The first call looks for the vDSO, which the filter would refuse.
        _ = thread::sched_getcpu();
        super::memory::reserve_malloc_heap();
        let action = libc::sigaction { sa_flags: libc::SA_SIGINFO, ..signal::action_of(on_signal as *const () as _) };
        // SAFETY: the handler takes the arguments that `SA_SIGINFO` gives, and makes only system calls.
        unsafe { signal::swap_action(libc::SIGSYS, Some(&action)) }?;
        signal::unblock(libc::SIGSYS);
        // A thread that blocks the signal is killed by it instead, which must leave no core file.
        setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
        filter::install(&descriptors)?;
        let context = || Context(MaybeUninit::zeroed().into());
        let (image, saved, helper, was_rewound) = (Image::new(pages)?, context(), context(), false.into());
        let checkpoint = CHECKPOINT.get_or_init(|| Checkpoint {
            image,
            threads,
            descriptors,
            processors,
            saved,
            helper,
            was_rewound,
        });
        // SAFETY: `save` comes back to the saved context, and so does `restore` once all memory is as it is now.
        unsafe { libc::swapcontext(checkpoint.saved.0.get().cast(), checkpoint.helper_for(save)) };
        Ok(checkpoint)
    }

    pub fn was_rewound(&self) -> bool {
        self.was_rewound.load(Relaxed)
    }

    /// Keeps this thread and its new threads on the present processor, until the next rewind.
    ///
    /// For threads that take turns, waking one on another processor costs more than most turns do.
    pub fn pin(&self) {
        let mut present = CpuSet::new();
        present.set(thread::sched_getcpu());
        _ = thread::sched_setaffinity(Some(getpid()), &present);
    }

    fn helper_for(&self, function: extern "C" fn()) -> *const libc::ucontext_t {
        let context = self.helper.0.get().cast::<libc::ucontext_t>();
        // SAFETY: the helper is not running, so its context and its stack are free. Neither function returns.
        unsafe {
            libc::getcontext(context);
            (*context).uc_stack = self.image.spare_stack();
            libc::makecontext(context, function, 0);
        }
        context
    }

    /// # Safety
    /// All memory must be as it was when the context was saved.
    unsafe fn resume(&self) -> ! {
        // SAFETY: the caller's promise.
        unsafe { libc::setcontext(self.saved.0.get().cast()) };
        exit_now(GAVE_UP)
    }

    fn end_other_threads(&self) -> bool {
        let this = std::process::id() as usize;
        // The signal must go to the others. Resuming restores the mask.
        SignalSet::of([libc::SIGSYS]).change_mask(libc::SIG_BLOCK);
        // SAFETY: the signal only ends a thread, whose memory is about to be restored.
        wait_until_alone(&self.threads, || _ = unsafe { privileged(libc::SYS_kill, [this, libc::SIGSYS as usize]) })
    }

    /// # Safety
    /// Memory must be restored before any descriptor is used again.
    unsafe fn close_new_descriptors(&self) -> bool {
        // SAFETY: the caller's promise.
        let close = |gap: Range<usize>| unsafe { privileged(libc::SYS_close_range, [gap.start, gap.end - 1]) };
        gaps(self.descriptors.iter().cloned(), c_int::MAX as usize).all(close)
    }
}

/// Goes back to the checkpoint. It returns only if there is none, and ends the process if it fails.
pub fn rewind() {
    if let Some(checkpoint) = CHECKPOINT.get() {
        if is_main_thread() {
            // SAFETY: this stack is never returned to, and nothing on it is dropped.
            unsafe { libc::setcontext(checkpoint.helper_for(restore)) };
        }
        exit_now(GAVE_UP)
    }
}

/// Ends the process if it has a checkpoint, before a call that the filter would skip although the program needs it.
pub(crate) fn give_up_if_taken() {
    if CHECKPOINT.get().is_some() {
        exit_now(GAVE_UP)
    }
}

extern "C" fn save() {
    let checkpoint = CHECKPOINT.wait();
    // SAFETY: this is the only thread, it runs on the spare stack, and it writes to no memory that is saved.
    unsafe {
        if checkpoint.image.save().is_ok() {
            checkpoint.resume()
        }
    }
    exit_now(GAVE_UP)
}

extern "C" fn restore() {
    let checkpoint = CHECKPOINT.wait();
    // SAFETY: this runs on the spare stack, and is the only thread after the first step. The checkpoint's own memory is
    // restored to the bytes that it has, but for the helper's context and the flag.
    unsafe {
        if checkpoint.end_other_threads() && checkpoint.close_new_descriptors() && checkpoint.image.restore().is_ok() {
            _ = thread::sched_setaffinity(Some(getpid()), &checkpoint.processors);
            checkpoint.was_rewound.store(true, Relaxed);
            checkpoint.resume()
        }
    }
    exit_now(GAVE_UP)
}

/// The signal comes from the filter, or from `end_other_threads`.
extern "C" fn on_signal(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the handler is installed with `SA_SIGINFO`, so the system passes the signal's description.
    if unsafe { (*info).si_code } != libc::SI_USER {
        exit_now(GAVE_UP)
    } else if !is_main_thread() {
        // SAFETY: the main thread is waiting to restore all memory, this thread's locks included.
        unsafe { libc::syscall(libc::SYS_exit, 0 as c_long) };
    }
}

fn is_main_thread() -> bool {
    thread::gettid() == getpid()
}

/// Calls `hasten` until this is the only thread, and says whether that happened in time.
fn wait_until_alone(threads: &File, hasten: impl Fn()) -> bool {
    let began = Instant::now();
    // A folder has two links, and one more for each folder in it.
    while !rustix::fs::fstat(threads).is_ok_and(|status| status.st_nlink == 3) {
        if began.elapsed() > PATIENCE {
            return false;
        }
        hasten();
        std::thread::yield_now();
    }
    true
}

fn open_descriptors() -> io::Result<Vec<Range<usize>>> {
    let names = std::fs::read_dir("/proc/self/fd")?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    // The listing had a descriptor of its own, which is closed by now.
    let open = names.iter().filter(|path| path.is_symlink());
    let mut numbers: Vec<usize> = open.filter_map(|path| path.file_name()?.to_str()?.parse().ok()).collect();
    numbers.sort_unstable();
    Ok(numbers.into_iter().map(|number| number..number + 1).collect())
}

/// What the ranges, which are in order, leave free below `end`.
fn gaps(taken: impl Iterator<Item = Range<usize>>, end: usize) -> impl Iterator<Item = Range<usize>> {
    let between = |from: &mut usize, next: Range<usize>| Some(std::mem::replace(from, next.end)..next.start);
    taken.chain(std::iter::once(end..end)).scan(0, between).filter(|gap| !gap.is_empty())
}
