//! In debug builds, makes a use of a freed block show.
//!
//! The block is overwritten. Under valgrind it is also never used again, and touching it is reported.

use std::ptr::NonNull;

const POISON: u8 = 0xdb;
/// The collector reads the count at the start of every block, free or not.
const COUNT_SIZE: usize = 4;

/// Says whether the block is to be kept out of use.
///
/// # Safety
/// The block must be `size` bytes long, and no longer in use.
pub(super) unsafe fn spoil(block: NonNull<u8>, size: usize) -> bool {
    const IS_RUNNING: usize = 0x1001;
    const FORBID_ACCESS: usize = 0x4d43_0000;
    // SAFETY: the caller's promise.
    let rest = unsafe { block.add(COUNT_SIZE) };
    // SAFETY: as above.
    unsafe { rest.write_bytes(POISON, size - COUNT_SIZE) };
    ask_valgrind([FORBID_ACCESS, rest.addr().get(), size - COUNT_SIZE, 0, 0, 0]);
    ask_valgrind([IS_RUNNING, 0, 0, 0, 0, 0]) != 0
}

/// Zero without valgrind.
#[cfg(target_arch = "x86_64")]
fn ask_valgrind(request: [usize; 6]) -> usize {
    let mut answer = 0;
    // SAFETY: the rotations add up to whole turns, so a processor does nothing. Valgrind takes them for a request.
    unsafe {
        std::arch::asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") request.as_ptr(),
            inout("rdx") answer,
        );
    }
    answer
}

#[cfg(not(target_arch = "x86_64"))]
fn ask_valgrind(_: [usize; 6]) -> usize {
    0
}
