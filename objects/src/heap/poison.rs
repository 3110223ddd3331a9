//! Makes a use after free visible in debug builds.
//!
//! A freed block is overwritten. Under valgrind it is also never reused, and any access to it is reported.

use std::ptr::NonNull;

const POISON: u8 = 0xdb;
/// The count is not overwritten, since the collector reads it in every block, free or not.
const COUNT_SIZE: usize = 4;

/// Poisons the block. Returns true under valgrind, where the caller must never reuse it.
///
/// # Safety
/// The block must be `size` bytes long, and no longer in use.
pub(super) unsafe fn poison_block(block: NonNull<u8>, size: usize) -> bool {
    const IS_RUNNING: usize = 0x1001;
    const FORBID_ACCESS: usize = 0x4d43_0000;
    // SAFETY: the caller guarantees `size` bytes, and every block is larger than its count.
    let rest = unsafe { block.add(COUNT_SIZE) };
    // SAFETY: the range lies inside the block, which is no longer in use.
    unsafe { rest.write_bytes(POISON, size - COUNT_SIZE) };
    ask_valgrind([FORBID_ACCESS, rest.addr().get(), size - COUNT_SIZE, 0, 0, 0]);
    ask_valgrind([IS_RUNNING, 0, 0, 0, 0, 0]) != 0
}

/// Makes a valgrind client request. Returns zero when not running under valgrind.
#[cfg(target_arch = "x86_64")]
fn ask_valgrind(request: [usize; 6]) -> usize {
    let mut answer = 0;
    // SAFETY: the rotations add up to 128 bits, so on a real processor they change nothing. Valgrind recognises the
    // sequence as a request.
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
