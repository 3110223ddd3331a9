//! Files and plain memory, mapped into the address space.
//!
//! Touching a page that its file no longer has raises `SIGBUS`. So the bytes are lent only to a closure, and a handler
//! guards it: on a fault it covers the page with zeros and lets the closure finish. Then the file is mapped back in,
//! and the caller gets an error in place of the closure's result.
//!
//! Another process may change the bytes while they are lent. No code may rely for its safety on reading one twice.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize, compiler_fence};

pub use libc::{MAP_PRIVATE, MAP_SHARED, PROT_READ, PROT_WRITE};
use parking_lot::{Mutex, MutexGuard};

use crate::error::succeed;
use crate::files::{self, Target};
use crate::platform::mapping as platform;
pub use crate::platform::mapping::prefer_huge_pages;
use crate::signal::{Handler, action_of, raise_by_default, swap_action};
use crate::{Errno, Result, descriptor, machine};

/// How much one fault covers, so that a long read past the end takes few signals.
const COVER_SIZE: usize = 4 << 20;

/// The mapping that a thread has lent.
#[derive(Clone, Copy)]
struct Loan {
    start: usize,
    end: usize,
    protection: c_int,
    /// The start and the end of what has been covered with zeros.
    covered: Option<(usize, usize)>,
}

thread_local! {
    static LOAN: Cell<Option<Loan>> = const { Cell::new(None) };
}

static PAGE_SIZE: AtomicUsize = AtomicUsize::new(0);
/// The action that the guard replaced, once it is installed.
static REPLACED: Mutex<Option<libc::sigaction>> = Mutex::new(None);
/// That action's handler and whether it has `SA_SIGINFO`, for the guard to read.
static NEXT_HANDLER: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);
static NEXT_TAKES_INFO: AtomicBool = AtomicBool::new(false);

/// Finds the library's own mapping that has an address.
type Finder = fn(usize) -> Option<Range<usize>>;
static LIBRARY_FINDER: OnceLock<Finder> = OnceLock::new();

/// Guards the files that a library maps for itself. On a fault, the mapping that `find` gives is covered for good.
///
/// # Safety
/// `find` must give only whole mappings whose owner can survive their turning to zeros. It runs in a signal handler.
pub unsafe fn guard_library(find: Finder) -> Result<()> {
    LIBRARY_FINDER.set(find).map_err(|_| Errno::INVAL)?;
    ensure_guard()
}

fn cover_for_library(address: usize) -> bool {
    let Some(pages) = LIBRARY_FINDER.get().and_then(|find| find(address)) else { return false };
    let (start, flags) = (ptr::without_provenance_mut(pages.start), MAP_PRIVATE | libc::MAP_ANON | libc::MAP_FIXED);
    // SAFETY: the promise of `guard_library`'s caller.
    unsafe { libc::mmap(start, pages.len(), PROT_READ | PROT_WRITE, flags, -1, 0) != libc::MAP_FAILED }
}

/// Says whether the address is in this thread's loan, and has been covered.
fn cover(address: usize) -> bool {
    let Some(loan) = LOAN.get().filter(|loan| (loan.start..loan.end).contains(&address)) else { return false };
    let start = address - address % PAGE_SIZE.load(Relaxed);
    let end = loan.end.min(start + COVER_SIZE);
    let covered = loan.covered.map_or((start, end), |(first, last)| (first.min(start), last.max(end)));
    LOAN.set(Some(Loan { covered: Some(covered), ..loan }));
    let flags = MAP_PRIVATE | libc::MAP_ANON | libc::MAP_FIXED;
    // SAFETY: the pages belong to a mapping that this thread alone is using.
    unsafe {
        libc::mmap(ptr::without_provenance_mut(start), end - start, loan.protection, flags, -1, 0) != libc::MAP_FAILED
    }
}

extern "C" fn guard(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let saved = Errno::last();
    // SAFETY: the handler is installed with `SA_SIGINFO`. A positive code means a fault, which has an address.
    let fault = unsafe { ((*info).si_code > 0).then(|| (*info).si_addr().addr()) };
    if !fault.is_some_and(|address| cover(address) || cover_for_library(address)) {
        // SAFETY: any other value is a handler that was installed, and the flag says which kind it is.
        unsafe {
            match NEXT_HANDLER.load(Relaxed) {
                libc::SIG_IGN if fault.is_none() => {}
                libc::SIG_DFL | libc::SIG_IGN => raise_by_default(signal),
                next if NEXT_TAKES_INFO.load(Relaxed) => {
                    std::mem::transmute::<usize, Handler>(next)(signal, info, context)
                }
                next => std::mem::transmute::<usize, extern "C" fn(c_int)>(next)(signal),
            }
        }
    }
    saved.restore();
}

/// Gives the action that the guard replaces.
fn install_guard() -> Result<libc::sigaction> {
    let next = crate::signal::action(libc::SIGBUS)?;
    PAGE_SIZE.store(machine::page_size(), Relaxed);
    NEXT_HANDLER.store(next.sa_sigaction, Relaxed);
    NEXT_TAKES_INFO.store(next.sa_flags & libc::SA_SIGINFO != 0, Relaxed);
    let action = libc::sigaction { sa_flags: libc::SA_SIGINFO | libc::SA_ONSTACK, ..action_of(guard as Handler as _) };
    // SAFETY: the guard takes the arguments that `SA_SIGINFO` gives, and makes only system calls.
    unsafe { swap_action(libc::SIGBUS, Some(&action)) }
}

fn ensure_guard() -> Result<()> {
    let mut replaced = REPLACED.lock();
    *replaced = Some(replaced.map_or_else(install_guard, Ok)?);
    Ok(())
}

/// Lets `change` set a signal's action as if there were no guard, which then goes on top of the new one.
pub(crate) fn beneath_guard<R>(signal: c_int, change: impl FnOnce() -> Result<R>) -> Result<R> {
    let mut replaced = REPLACED.lock();
    let Some(action) = replaced.as_mut().filter(|_| signal == libc::SIGBUS) else { return change() };
    // SAFETY: the action was installed before.
    unsafe { swap_action(signal, Some(action)) }?;
    let changed = change();
    *action = install_guard()?;
    changed
}

/// What to map.
#[derive(Clone, Copy)]
pub struct Request {
    /// `None` is plain memory.
    pub file: Option<i32>,
    pub offset: i64,
    pub length: usize,
    pub protection: i32,
    pub flags: i32,
    /// Whether to keep a descriptor, which resizing needs, as does recovering from a fault.
    pub keeps_file: bool,
}

/// Whether no file stands behind the pages, or behind those that are written.
fn takes_memory(flags: c_int, protection: c_int) -> bool {
    flags & libc::MAP_ANON != 0 || (flags & MAP_SHARED == 0 && protection & PROT_WRITE != 0)
}

impl Request {
    pub fn memory_needed(&self) -> usize {
        if self.file.is_none() || takes_memory(self.flags, self.protection) { self.length } else { 0 }
    }
}

/// Why a mapping's bytes could not be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Its protection does not allow that.
    Protected,
    /// The file has shrunk, or a page could not be read or stored.
    Fault,
}

/// Invariant: `length` bytes from `start` are mapped with `protection`, and nothing else uses those addresses,
/// unless they are borrowed.
pub struct Mapping {
    start: NonNull<u8>,
    length: usize,
    protection: c_int,
    flags: c_int,
    offset: i64,
    /// Its own descriptor, and that file's device and inode, since a program may close any descriptor.
    file: Option<(i32, [u64; 2])>,
    /// Whether zeros still cover some of the file. Its lock is held for each loan, so no other reader sees them.
    is_damaged: Mutex<bool>,
    /// The memory is someone else's, so it is never covered, moved or unmapped.
    is_borrowed: bool,
}

// SAFETY: it owns its pages, which are tied to no thread.
unsafe impl Send for Mapping {}
// SAFETY: a shared reference only reads the pages, and covers them under `is_damaged`'s lock.
unsafe impl Sync for Mapping {}

fn identity_of(file: i32) -> Result<[u64; 2]> {
    files::status(Target::Open(file)).map(|status| [status.device, status.inode])
}

impl Mapping {
    pub fn new(request: Request) -> Result<Mapping> {
        let Request { file, offset, length, protection, .. } = request;
        let flags = request.flags | if file.is_none() { libc::MAP_ANON } else { 0 };
        if flags & platform::PLACING_FLAGS != 0 || isize::try_from(length).is_err() {
            return Err(Errno::INVAL);
        }
        ensure_guard()?;
        // SAFETY: the system chooses addresses that nothing uses.
        let start = unsafe { libc::mmap(ptr::null_mut(), length, protection, flags, file.unwrap_or(-1), offset) };
        let start = NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED).ok_or_else(Errno::last)?;
        let (is_damaged, is_borrowed) = (false.into(), false);
        let mut mapping = Mapping { start, length, protection, flags, offset, file: None, is_damaged, is_borrowed };
        if let Some(file) = file.filter(|_| request.keeps_file) {
            let identity = identity_of(file)?;
            mapping.file = Some((descriptor::duplicate(file, 0)?, identity));
        }
        Ok(mapping)
    }

    /// Memory that something else owns.
    ///
    /// # Safety
    /// The bytes must be valid for each use that is made of them.
    pub unsafe fn borrowed(start: NonNull<u8>, length: usize) -> Mapping {
        let (protection, flags) = (PROT_READ | PROT_WRITE, MAP_SHARED);
        Mapping { start, length, protection, flags, offset: 0, file: None, is_damaged: false.into(), is_borrowed: true }
    }

    pub fn length(&self) -> usize {
        self.length
    }

    /// Its own descriptor, unless it has none or the program has closed it.
    pub fn file(&self) -> Result<i32> {
        self.file
            .filter(|(file, identity)| identity_of(*file) == Ok(*identity))
            .map(|(file, _)| file)
            .ok_or(Errno::BADF)
    }

    /// How many bytes of memory it would take at this length.
    pub fn memory_needed(&self, length: usize) -> usize {
        if takes_memory(self.flags, self.protection) { length } else { 0 }
    }

    /// Memory that is shared but has no file keeps the size that it was made with, so new pages would only fault.
    pub fn can_grow(&self) -> bool {
        self.flags & libc::MAP_ANON == 0 || self.flags & MAP_SHARED == 0
    }

    fn lend<R>(&self, needed: c_int, body: impl FnOnce() -> R) -> std::result::Result<R, Refusal> {
        /// Ends the loan on every way out.
        struct Lent<'a> {
            mapping: &'a Mapping,
            outer: Option<Loan>,
            is_damaged: MutexGuard<'a, bool>,
        }

        impl Drop for Lent<'_> {
            fn drop(&mut self) {
                if let Some((start, end)) = LOAN.replace(self.outer).and_then(|loan| loan.covered) {
                    *self.is_damaged = self.mapping.uncover(start..end).is_err();
                }
            }
        }

        if self.is_borrowed {
            return Ok(body());
        }
        let is_damaged = self.is_damaged.lock();
        if self.protection & needed == 0 {
            return Err(Refusal::Protected);
        } else if *is_damaged {
            return Err(Refusal::Fault);
        }
        let (start, protection) = (self.start.addr().get(), self.protection);
        let outer = LOAN.replace(Some(Loan { start, end: start + self.length, protection, covered: None }));
        let _lent = Lent { mapping: self, outer, is_damaged };
        // The fences keep every use of the bytes inside the loan, as the handler sees it.
        compiler_fence(SeqCst);
        let result = std::hint::black_box(body());
        compiler_fence(SeqCst);
        if LOAN.get().is_some_and(|loan| loan.covered.is_some()) { Err(Refusal::Fault) } else { Ok(result) }
    }

    fn uncover(&self, addresses: Range<usize>) -> Result<()> {
        let (file, skipped) = (self.file()?, addresses.start - self.start.addr().get());
        let (flags, offset) = (self.flags | libc::MAP_FIXED, self.offset + skipped as i64);
        // SAFETY: the pages are this mapping's, and the loan has ended.
        let start = unsafe {
            libc::mmap(self.start.add(skipped).as_ptr().cast(), addresses.len(), self.protection, flags, file, offset)
        };
        if start == libc::MAP_FAILED { Err(Errno::last()) } else { Ok(()) }
    }

    pub fn read<R>(&self, read: impl FnOnce(&[u8]) -> R) -> std::result::Result<R, Refusal> {
        // SAFETY: the invariant. `lend` calls this only once it has checked the protection and guards against faults.
        let lent = || unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.length) };
        self.lend(PROT_READ | PROT_WRITE, || read(lent()))
    }

    pub fn write<R>(&mut self, write: impl FnOnce(&mut [u8]) -> R) -> std::result::Result<R, Refusal> {
        // SAFETY: as in `read`, and the mapping is borrowed mutably.
        self.lend(PROT_WRITE, || write(unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.length) }))
    }

    /// Changes the length of the mapping, and of its file.
    pub fn resize(&mut self, length: usize) -> Result<()> {
        if !platform::CAN_REMAP {
            return Err(Errno::NOSYS);
        }
        let end = i64::try_from(length).ok().and_then(|length| length.checked_add(self.offset));
        let end = end.filter(|_| length > 0).ok_or(Errno::INVAL)?;
        if self.flags & libc::MAP_ANON == 0 {
            files::truncate(Target::Open(self.file()?), end)?;
        }
        // SAFETY: the invariant, and no byte is lent.
        self.start = unsafe { platform::remap(self.start, self.length, length) }?;
        self.length = length;
        Ok(())
    }

    fn part(&self, range: Range<usize>) -> Result<(*mut c_void, usize)> {
        let is_inside = !self.is_borrowed && range.start <= range.end && range.end <= self.length;
        is_inside.then(|| (self.start.as_ptr().wrapping_add(range.start).cast(), range.len())).ok_or(Errno::INVAL)
    }

    /// What writes a part to the disk. It is slow, so it is made to run while the mapping is not borrowed.
    pub fn flusher(&self, range: Range<usize>) -> Result<impl Fn() -> Result<()> + Send + use<>> {
        let (start, length) = self.part(range).map(|(start, length)| (start.addr(), length))?;
        // SAFETY: it changes no memory, and only fails if the addresses are no longer mapped.
        Ok(move || succeed(unsafe { libc::msync(ptr::without_provenance_mut(start), length, libc::MS_SYNC) }))
    }

    /// Advice that would make the pages fault is refused.
    pub fn advise(&mut self, range: Range<usize>, advice: i32) -> Result<()> {
        let (start, length) = self.part(range)?;
        if !crate::constants::ADVICE.iter().any(|(_, known)| known == i64::from(advice)) {
            return Err(Errno::INVAL);
        }
        crate::checkpoint::give_up_if_taken();
        // SAFETY: the pages are this mapping's and are not lent. No known advice does more than change their contents.
        succeed(unsafe { libc::madvise(start, length, advice) })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.is_borrowed {
            return;
        }
        // SAFETY: the invariant, and nothing is lent.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.length) };
        _ = self.file().and_then(descriptor::close);
    }
}
