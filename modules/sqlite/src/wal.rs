//! Surviving the truncation of a WAL database's index, the `-shm` file, which SQLite maps into memory.
//!
//! Touching a page that the file no longer has raises `SIGBUS`, and the guard covers that part of the index with
//! zeros. Trusting those would lose commits. So from then on the process cannot read, write or delete that database's
//! files, until it has closed them all. The next connection rebuilds the index from the log.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

struct File {
    /// The path of the database that it belongs to, or its unique name in a granted folder.
    database: Box<[u8]>,
    has_lost_index: bool,
}

struct Table {
    files: BTreeMap<c_int, File>,
    /// The end and the descriptor of each mapping, by its start.
    mappings: BTreeMap<usize, (usize, c_int)>,
}

/// No mapping is touched under this lock, so the handler of a fault can take it.
static TABLE: Mutex<Table> = Mutex::new(Table { files: BTreeMap::new(), mappings: BTreeMap::new() });
/// Until this is set, reads and writes skip the table.
static HAS_LOST_ANY: AtomicBool = AtomicBool::new(false);

fn database_of(path: &[u8]) -> &[u8] {
    path.strip_suffix(b"-shm").or(path.strip_suffix(b"-wal")).unwrap_or(path)
}

fn has_lost_index(database: &[u8], table: &Table) -> bool {
    HAS_LOST_ANY.load(SeqCst) && table.files.values().any(|file| file.has_lost_index && *file.database == *database)
}

pub(crate) fn note_opened(descriptor: c_int, path: &[u8]) {
    let (database, mut table) = (database_of(path), TABLE.lock());
    let file = File { database: database.into(), has_lost_index: has_lost_index(database, &table) };
    table.files.insert(descriptor, file);
}

pub(crate) fn note_closed(descriptor: c_int) {
    TABLE.lock().files.remove(&descriptor);
}

pub(crate) fn note_mapped(addresses: Range<usize>, descriptor: c_int) {
    TABLE.lock().mappings.insert(addresses.start, (addresses.end, descriptor));
}

pub(crate) fn note_unmapped(start: usize) {
    TABLE.lock().mappings.remove(&start);
}

/// Gives up the index that has this address, if one does, and gives the mapping to cover. It allocates nothing.
pub fn abandon_index_at(address: usize) -> Option<Range<usize>> {
    let table = &mut *std::iter::repeat_with(|| TABLE.try_lock()).flatten().next()?;
    let (&start, &(end, descriptor)) = table.mappings.range(..=address).next_back().filter(|(_, it)| address < it.0)?;
    let database = std::mem::take(&mut table.files.get_mut(&descriptor)?.database);
    table.files.values_mut().for_each(|file| file.has_lost_index |= file.database == database);
    *table.files.get_mut(&descriptor)? = File { database, has_lost_index: true };
    HAS_LOST_ANY.store(true, SeqCst);
    Some(start..end)
}

/// Whether the open file belongs to a database that has lost its index.
#[inline]
pub(crate) fn is_descriptor_lost(descriptor: c_int) -> bool {
    HAS_LOST_ANY.load(SeqCst) && TABLE.lock().files.get(&descriptor).is_some_and(|it| it.has_lost_index)
}

pub(crate) fn is_path_lost(path: &[u8]) -> bool {
    has_lost_index(database_of(path), &TABLE.lock())
}
