//! Pages of machine code.

use std::ptr::{self, NonNull};

use libc::{MAP_ANON, MAP_FAILED, MAP_PRIVATE, PROT_EXEC, PROT_READ, PROT_WRITE};

use crate::{Errno, Result, machine};

/// Private pages that are written once and then only run. They are never writable and executable at once.
pub struct Executable {
    start: NonNull<u8>,
    size: usize,
}

// SAFETY: the pages never change, and any thread may unmap them.
unsafe impl Send for Executable {}

impl Executable {
    /// Fails if the system has no memory, or lets this process make no page executable.
    pub fn new(code: &[u8]) -> Result<Executable> {
        let size = code.len().next_multiple_of(machine::page_size());
        // SAFETY: a new anonymous mapping replaces nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0) };
        let start = NonNull::new(start.cast::<u8>()).filter(|_| start != MAP_FAILED).ok_or_else(Errno::last)?;
        let pages = Executable { start, size };
        // SAFETY: the pages are new and this value's own, and have room for the code.
        let status = unsafe {
            start.as_ptr().copy_from_nonoverlapping(code.as_ptr(), code.len());
            libc::mprotect(start.as_ptr().cast(), size, PROT_READ | PROT_EXEC)
        };
        if status != 0 {
            return Err(Errno::last());
        }
        #[cfg(not(target_arch = "x86_64"))]
        pages.synchronise_cores()?;
        Ok(pages)
    }

    /// Makes every core fetch the new code. Only x86-64 keeps its instruction caches coherent by itself.
    #[cfg(not(target_arch = "x86_64"))]
    fn synchronise_cores(&self) -> Result<()> {
        unsafe extern "C" {
            fn __clear_cache(start: *mut u8, end: *mut u8);
        }
        // SAFETY: the range is mapped and readable, and the call changes no byte of it.
        unsafe { __clear_cache(self.start.as_ptr(), self.start.as_ptr().add(self.size)) };
        crate::platform::machine::discard_fetched_instructions()
    }

    pub fn start(&self) -> *const u8 {
        self.start.as_ptr()
    }

    pub fn size(&self) -> usize {
        self.size
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: `new` mapped these pages. Whoever runs them has promised to keep this value meanwhile.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.size) };
    }
}
