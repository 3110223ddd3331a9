//! The system's time zone database, for `zoneinfo`. It is public, and so needs no capability.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use pyweft_objects::prelude::*;
use pyweft_system::text::path_from;
use pyweft_system::time::ZONE_FOLDERS;

use crate::os::posix::FsPath;
use crate::support::paths::os_texts;

/// How the file of a zone starts.
const MAGIC: &[u8] = b"TZif";
const LARGEST: u64 = 1 << 20;

/// Whether `path` is one of the system's folders, followed by plain names.
fn is_in_database(path: &Path) -> bool {
    let mut keys = ZONE_FOLDERS.iter().filter_map(|folder| path.strip_prefix(folder).ok());
    keys.any(|key| key.components().all(|part| matches!(part, Component::Normal(_))))
}

/// Up to `length` bytes of a file, but none of one that is not a zone.
fn read(path: &Path, length: u64) -> Option<Vec<u8>> {
    let mut contents = Vec::new();
    path.is_file().then(|| File::open(path))?.ok()?.take(length).read_to_end(&mut contents).ok()?;
    Some(if contents.starts_with(MAGIC) { contents } else { Vec::new() })
}

fn keys_in(root: &Path) -> Vec<PathBuf> {
    let (mut keys, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        for entry in root.join(&folder).read_dir().into_iter().flatten().flatten() {
            let key = folder.join(entry.file_name());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                // These two hold the same zones again.
                folders.extend((key != *"posix" && key != *"right").then_some(key));
            } else if read(&entry.path(), MAGIC.len() as u64).is_some_and(|start| !start.is_empty()) {
                keys.push(key);
            }
        }
    }
    keys
}

pub struct Database;

#[functions("time")]
impl Database {
    /// The contents of a zone's file in the system's database. `None` if it has no such file.
    fn _read_zone(path: FsPath, t: &mut Thread) -> Option<Vec<u8>> {
        let path = path_from(path.encoded.as_bytes());
        is_in_database(path).then(|| t.detached(|| read(path, LARGEST)))?
    }

    /// The keys of the zones in one of the system's folders. `None` for any other folder.
    fn _list_zones(folder: FsPath, t: &mut Thread) -> PyResult<Option<Ref<List>>> {
        let folder = path_from(folder.encoded.as_bytes());
        let is_known = ZONE_FOLDERS.iter().any(|known| folder == *known);
        is_known.then(|| os_texts(t.detached(|| keys_in(folder)), t)).transpose()
    }
}
