//! Walking the machine stack.

use std::ffi::CStr;
use std::io::{self, Write};

/// Writes a line for each of the calling thread's native frames, innermost first. Only its first call allocates.
pub fn write_native_stack(out: &mut dyn Write) -> io::Result<()> {
    let mut addresses = [std::ptr::null_mut(); 32];
    // SAFETY: the pointer and the length are one array's.
    let count = unsafe { libc::backtrace(addresses.as_mut_ptr(), addresses.len() as _) };
    for address in addresses.into_iter().take(count as usize) {
        // SAFETY: all zeroes is a valid `Dl_info`. Its name lasts while the file is loaded, and that file has a frame.
        let place = unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            let is_known = libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null();
            is_known.then(|| (CStr::from_ptr(info.dli_fname).to_bytes(), address.addr() - info.dli_fbase.addr()))
        };
        let (file, offset) = place.unwrap_or((b"<unknown>", 0));
        out.write_all(b"  Binary file \"").and_then(|()| out.write_all(file))?;
        writeln!(out, "\", at +{offset:#x} [{address:p}]")?;
    }
    Ok(())
}
