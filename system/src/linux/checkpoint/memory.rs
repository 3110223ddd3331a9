//! A copy of the process's writable memory, and restoring the pages that have changed since.
//!
//! A fork shares each page with its parent until one of them writes to it. So the pages that the process has to itself
//! include all that it has changed, and the kernel's page map tells which they are.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::ptr;

use super::filter::privileged;
use super::gaps;

const SPARE_STACK: usize = 256 << 10;
/// How many entries of the page map are read at once, onto the spare stack.
const BATCH: usize = 4096;
const MOST_MAPPINGS: usize = 4096;
const LONGEST_LISTING: usize = 256 << 10;

/// Bits of an entry in the page map.
const PRESENT: u64 = 1 << 63;
const SWAPPED: u64 = 1 << 62;
const FROM_FILE: u64 = 1 << 61;
const EXCLUSIVE: u64 = 1 << 56;

struct Mapping {
    addresses: Range<usize>,
    /// Whether it is private and writable.
    is_saved: bool,
    /// A page of a file is not zero before it has been touched.
    has_file: bool,
}

impl Mapping {
    /// Reads a line such as `55d2187f6000-55d21a0ee000 rw-p 00000000 fe:00 325843 /usr/bin/name`.
    fn parse(line: &[u8]) -> Option<Mapping> {
        let mut fields = line.split(|byte| b"- ".contains(byte));
        let mut address = || usize::from_str_radix(str::from_utf8(fields.next()?).ok()?, 16).ok();
        let addresses = address()?..address()?;
        let mut fields = line.split(|byte| *byte == b' ');
        let (access, inode) = (fields.nth(1)?, fields.nth(2)?);
        Some(Mapping { addresses, is_saved: matches!(access, [b'r', b'w', _, b'p']), has_file: inode != b"0" })
    }
}

pub(super) struct Image {
    /// All that the process had, in order, and the image's own.
    mappings: Vec<Mapping>,
    /// The image's own mapping: the spare stack, and then the copy of each mapping that is saved.
    start: *mut u8,
    page_map: File,
    page_size: usize,
}

impl Image {
    /// Lists the mappings. The caller must not allocate between this and `save`, since that might add one.
    pub fn new(page_map: File) -> io::Result<Image> {
        let (mut listing, mut mappings) = (Vec::with_capacity(LONGEST_LISTING), Vec::with_capacity(MOST_MAPPINGS));
        File::open("/proc/self/maps")?.take(LONGEST_LISTING as u64 - 1).read_to_end(&mut listing)?;
        let listed = listing.split(|byte| *byte == b'\n').filter_map(Mapping::parse);
        // The kernel's own page lies above all that a process can map.
        mappings.extend(listed.filter(|it| isize::try_from(it.addresses.end).is_ok()).take(MOST_MAPPINGS - 1));
        if listing.len() + 1 == LONGEST_LISTING || mappings.len() + 1 == MOST_MAPPINGS {
            return Err(io::Error::other("the process has too many mappings"));
        }
        let size = SPARE_STACK + mappings.iter().filter(|it| it.is_saved).map(|it| it.addresses.len()).sum::<usize>();
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the system chooses the address, so nothing is replaced.
        let start = unsafe { libc::mmap(ptr::null_mut(), size, access, kind | libc::MAP_NORESERVE, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let own = Mapping { addresses: start.addr()..start.addr() + size, is_saved: false, has_file: false };
        mappings.insert(mappings.partition_point(|it| it.addresses.start < start.addr()), own);
        Ok(Image { mappings, start: start.cast(), page_map, page_size: crate::machine::page_size() })
    }

    pub fn spare_stack(&self) -> libc::stack_t {
        libc::stack_t { ss_sp: self.start.cast(), ss_flags: 0, ss_size: SPARE_STACK }
    }

    /// Calls `visit` with each page that is saved, its copy, its entry in the page map, and its mapping.
    fn each_page(&self, mut visit: impl FnMut(*mut u8, *mut u8, u64, &Mapping)) -> io::Result<()> {
        let (mut copy, mut entries) = (self.start.wrapping_add(SPARE_STACK), [[0; 8]; BATCH]);
        for mapping in self.mappings.iter().filter(|mapping| mapping.is_saved) {
            let pages = mapping.addresses.start / self.page_size..mapping.addresses.end / self.page_size;
            for first in pages.clone().step_by(BATCH) {
                let entries = &mut entries[..BATCH.min(pages.end - first)];
                self.page_map.read_exact_at(entries.as_flattened_mut(), 8 * first as u64)?;
                for (page, entry) in (first..).zip(entries) {
                    visit(
                        ptr::with_exposed_provenance_mut(page * self.page_size),
                        copy,
                        u64::from_ne_bytes(*entry),
                        mapping,
                    );
                    copy = copy.wrapping_add(self.page_size);
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// The caller must be the only thread, and run on the spare stack.
    pub unsafe fn save(&self) -> io::Result<()> {
        self.each_page(|page, copy, entry, mapping| {
            if entry & (PRESENT | SWAPPED) != 0 || mapping.has_file {
                // SAFETY: both pages are mapped, and nothing else is running.
                unsafe { copy.copy_from_nonoverlapping(page, self.page_size) };
            }
        })
    }

    /// # Safety
    /// As for `save`, and the caller must go on from the context that was saved with the memory.
    pub unsafe fn restore(&self) -> io::Result<()> {
        let end = self.mappings.last().map_or(0, |last| last.addresses.end);
        for gap in gaps(self.mappings.iter().map(|mapping| mapping.addresses.clone()), end) {
            // SAFETY: only what was mapped since the checkpoint lies there, and nothing will refer to that.
            if !unsafe { privileged(libc::SYS_munmap, [gap.start, gap.len()]) } {
                return Err(io::Error::last_os_error());
            }
        }
        self.each_page(|page, copy, entry, _| {
            if entry & SWAPPED != 0 || entry & (PRESENT | EXCLUSIVE | FROM_FILE) == PRESENT | EXCLUSIVE {
                // SAFETY: the filter has kept the page mapped, and the caller's promise covers its contents.
                unsafe { page.copy_from_nonoverlapping(copy, self.page_size) };
            }
        })
    }
}
