//! The seccomp filter that keeps a process's state in the kernel as it was at the checkpoint.
//!
//! It is no security boundary. It only turns a system call that a rewind could not undo into `SIGSYS`.

use std::ffi::c_long;
use std::io;
use std::ops::Range;

use libc::*;

/// As the unused sixth argument, it lets the rewind's own calls through.
const PRIVILEGE: u32 = 0x7765_6674;
const ALL_BITS: u32 = u32::MAX;
/// The signal that the C library installs a handler for, the same each time, when it starts its first thread.
const SIGSETXID: u32 = 33;

const ALLOW: u32 = SECCOMP_RET_ALLOW;
const REFUSE: u32 = SECCOMP_RET_TRAP;
/// Reports success without making the call.
const SKIP: u32 = SECCOMP_RET_ERRNO;
const MISSING: u32 = SECCOMP_RET_ERRNO | ENOSYS as u32;

/// These leave nothing behind, or only what ends with a thread or a new mapping, or only what a fork would leave too.
#[rustfmt::skip]
const HARMLESS: &[c_long] = &[
    SYS_futex, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_restart_syscall, SYS_sched_yield, SYS_clock_nanosleep,
    SYS_mprotect, SYS_sigaltstack, SYS_rseq, SYS_set_robust_list, SYS_exit, SYS_exit_group,
    SYS_read, SYS_pread64, SYS_recvfrom, SYS_write, SYS_writev, SYS_sendto, SYS_lseek, SYS_getdents64,
    SYS_fstat, SYS_newfstatat, SYS_statx, SYS_faccessat, SYS_faccessat2, SYS_readlinkat, SYS_getcwd,
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_uname,
    SYS_clock_gettime, SYS_getitimer, SYS_getcpu, SYS_getrandom,
    #[cfg(target_arch = "x86_64")] SYS_readlink,
];

/// Freeing memory is put off until the rewind, which needs the old mappings whole. The timers only wake a thread out of a
/// blocking call, and none of the calls above blocks for long.
const SKIPPED: &[c_long] = &[SYS_munmap, SYS_madvise, SYS_timer_create, SYS_timer_settime, SYS_timer_delete];

/// The call, an argument's number, a mask, the bits wanted under the mask, and what happens if they are there.
type Rule = (c_long, u32, u32, u32, u32);

fn rules(old_descriptors: &[Range<usize>]) -> Vec<Rule> {
    let always = |action: u32| move |call: &c_long| (*call, 0, 0, 0, action);
    let this = std::process::id();
    let mut rules: Vec<Rule> = HARMLESS.iter().map(always(ALLOW)).collect();
    rules.extend([SYS_munmap, SYS_close_range, SYS_kill].map(|call| (call, 5, ALL_BITS, PRIVILEGE, ALLOW)));
    rules.extend(SKIPPED.iter().map(always(SKIP)));
    rules.extend(old_descriptors.iter().map(|old| (SYS_close, 0, ALL_BITS, old.start as u32, REFUSE)));
    rules.extend([
        (SYS_close, 0, 0, 0, ALLOW),
        (SYS_openat, 2, (O_ACCMODE | O_CREAT | O_TRUNC) as u32, O_RDONLY as u32, ALLOW),
        (SYS_fcntl, 1, ALL_BITS, F_GETFD as u32, ALLOW),
        (SYS_ioctl, 1, ALL_BITS, TIOCGWINSZ as u32, ALLOW),
        (SYS_mmap, 3, (MAP_FIXED | MAP_SHARED) as u32, 0, ALLOW),
        // A filter cannot read `clone3`'s flags, so the C library is made to fall back on `clone`.
        (SYS_clone3, 0, 0, 0, MISSING),
        (SYS_clone, 0, CLONE_THREAD as u32, CLONE_THREAD as u32, ALLOW),
        (SYS_rt_sigaction, 0, ALL_BITS, SIGSETXID, ALLOW),
        // Each new thread names itself.
        (SYS_prctl, 0, ALL_BITS, PR_SET_NAME as u32, ALLOW),
        (SYS_prlimit64, 2, ALL_BITS, 0, ALLOW),
        // A program asks about process 0, and must not see that it is pinned. The C library gives a thread's number.
        (SYS_sched_getaffinity, 0, ALL_BITS, 0, REFUSE),
        (SYS_sched_getaffinity, 0, 0, 0, ALLOW),
        (SYS_sched_setaffinity, 0, ALL_BITS, this, ALLOW),
    ]);
    rules
}

fn compile(rules: &[Rule]) -> Vec<sock_filter> {
    let plain = |code: u32, k: u32| sock_filter { code: code as u16, jt: 0, jf: 0, k };
    let load = |offset: u32| plain(BPF_LD | BPF_W | BPF_ABS, offset);
    let skip_unless = |value: u32, jf: u8| sock_filter { jf, ..plain(BPF_JMP | BPF_JEQ | BPF_K, value) };
    let low_half = |argument: u32| {
        std::mem::offset_of!(seccomp_data, args) as u32 + 8 * argument + 4 * u32::from(cfg!(target_endian = "big"))
    };
    let mut program = Vec::new();
    for &(call, argument, mask, bits, action) in rules {
        let condition = [load(low_half(argument)), plain(BPF_ALU | BPF_AND | BPF_K, mask), skip_unless(bits, 1)];
        // The kernel does not run the filter for a call that is allowed without a look at its arguments.
        let condition = if mask == 0 { &[] } else { &condition[..] };
        program.extend([load(0), skip_unless(call as u32, condition.len() as u8 + 1)]);
        program.extend(condition);
        program.push(plain(BPF_RET | BPF_K, action));
    }
    program.push(plain(BPF_RET | BPF_K, REFUSE));
    program
}

/// Puts the calling thread, and the threads that it starts, under the filter for good.
pub(super) fn install(old_descriptors: &[Range<usize>]) -> io::Result<()> {
    let mut program = compile(&rules(old_descriptors));
    let program = sock_fprog { len: program.len().try_into().map_err(io::Error::other)?, filter: program.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true)?;
    // SAFETY: the system only reads the program.
    match unsafe { syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Makes a call that the filter keeps for the rewind, and says whether it succeeded.
///
/// # Safety
/// The call must be sound. The registers must be replaced before other code runs, so that it does not inherit the privilege.
pub(super) unsafe fn privileged(call: c_long, [first, second]: [usize; 2]) -> bool {
    // SAFETY: the caller's promise.
    unsafe { syscall(call, first, second, 0_usize, 0_usize, 0_usize, PRIVILEGE as usize) == 0 }
}
