//! Files by folder. The scripts are in `folders/`, and each runs on a tree of its own.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use pyweft::{Builder, Capability, Folder, Interpreter, Module};
use tempfile::TempDir;

use crate::{MOMENT, assert_timed_out, exception, function_in};

/// `work` is to be writable, `data` and `work/kept/inner` read-only, and `secret` not granted.
fn tree() -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for file in ["work/own", "work/kept/inner/file", "data/file", "data/sub/file", "secret/file"] {
        fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
        fs::write(root.path().join(file), file).unwrap();
    }
    symlink("../secret", root.path().join("data/out")).unwrap();
    symlink("sub/file", root.path().join("data/link")).unwrap();
    root
}

fn granting(root: &Path) -> Builder {
    Interpreter::builder()
        .folder(Folder::writable(root.join("work")))
        .folder(Folder::read_only(root.join("data")))
        .folder(Folder::read_only(root.join("work/kept/inner")).at("/inner"))
}

/// Each file with its size and the time of its last change, which any change to it moves.
fn snapshot(path: &Path) -> Vec<(PathBuf, u64, i64, i64)> {
    let status = path.symlink_metadata().unwrap();
    let mut all = vec![(path.to_owned(), status.len(), status.ctime(), status.ctime_nsec())];
    if status.is_dir() {
        all.extend(path.read_dir().unwrap().flat_map(|entry| snapshot(&entry.unwrap().path())));
    }
    all.sort();
    all
}

/// Runs a script, and checks that it has changed only what is writable.
#[track_caller]
fn run_on(root: &Path, builder: Builder, script: &str) {
    let protected = || ["data", "secret", "work/kept/inner"].map(|folder| snapshot(&root.join(folder)));
    let before = protected();
    let path = root.to_owned();
    let host = Module::new("host").function("root", move || path.to_str().map(str::to_owned));
    let py = builder.module(host).import_path("tests/host/folders").build().unwrap();
    if let Err(error) = py.load("script.py", format!("import errno, os; from tree import *\n{script}")) {
        panic!("{error}\n{:#?}", error.python_error().map(|error| error.frames()));
    }
    assert_eq!(protected(), before);
}

#[track_caller]
fn run(script: &str) {
    let root = tree();
    run_on(root.path(), granting(root.path()), script);
}

#[test]
fn everyday_code_works_in_a_grant() {
    run(include_str!("folders/everyday.py"));
}

#[test]
fn paths_mean_in_a_grant_what_they_mean_to_the_system() {
    let outcomes = |builder: fn(&Path) -> Builder| {
        let root = tree();
        let py = builder(root.path()).build().unwrap();
        let try_all = function_in(&py, include_str!("folders/outcomes.py"));
        try_all.call::<Vec<String>>((root.path().join("work"),)).run().unwrap()
    };
    let (granted, free) = (outcomes(granting), outcomes(|_| Interpreter::builder().allow(Capability::Files)));
    assert!(free.len() > 300 && granted.len() == free.len());
    let differences: Vec<_> = granted.iter().zip(&free).filter(|(granted, free)| granted != free).collect();
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
fn nothing_leads_out_of_a_grant() {
    run(include_str!("folders/outside.py"));
}

#[test]
fn a_read_only_grant_cannot_be_changed() {
    run(include_str!("folders/read_only.py"));
}

#[test]
fn other_threads_cannot_swap_a_way_out() {
    run(include_str!("folders/races.py"));
}

#[test]
fn a_folder_can_have_another_path() {
    let root = tree();
    symlink("data", root.path().join("current")).unwrap();
    let builder = Interpreter::builder()
        .folder(Folder::writable(root.path().join("work")).at("/"))
        .folder(Folder::read_only(root.path().join("data")).at("/mnt/data"));
    let script = "
import tempfile
assert os.getcwd() == '/' and read('own') == read('/../own') == 'work/own'
assert read('/mnt/data/link') == 'data/sub/file' and read('mnt/data/../../own') == 'work/own'
raises(FileNotFoundError, open, data + '/file')
refused(open, '/mnt/data/out/file')
os.mkdir('/tmp')
with tempfile.NamedTemporaryFile() as file: assert file.name.startswith('/tmp/')";
    run_on(root.path(), builder, script);
    let builder = Interpreter::builder().folder(Folder::writable(root.path().join("work")).at("."));
    run_on(root.path(), builder, "assert read('own') == read(os.path.abspath('own')); refused(os.listdir, '..')");
    let builder = Interpreter::builder().folder(Folder::read_only(root.path().join("current")));
    run_on(root.path(), builder, "assert read(root + '/current/file') == read(data + '/file')");
    let builder = Interpreter::builder().folder(Folder::read_only("tests/host/folders"));
    run_on(root.path(), builder, "assert 'tree.py' in os.listdir('tests/host/folders'); refused(open, 'Cargo.toml')");
}

#[test]
fn a_folder_that_cannot_be_granted_fails_the_build() {
    let root = tree();
    let failure = |builder: &Builder| exception(builder.build().map(drop));
    let late = Interpreter::builder().folder(Folder::writable(root.path().join("late")));
    let error = failure(&late);
    assert_eq!(error.type_name(), "FileNotFoundError");
    assert!(error.message().contains("cannot grant the folder") && error.message().contains("/late"), "{error}");
    fs::create_dir(root.path().join("late")).unwrap();
    late.build().unwrap();
    let file = Interpreter::builder().folder(Folder::read_only(root.path().join("work/own")));
    assert_eq!(failure(&file).type_name(), "NotADirectoryError");
    let twice = granting(root.path()).folder(Folder::read_only(root.path().join("data")).at("/inner"));
    assert!(failure(&twice).message().contains("another folder is granted as /inner"));
    assert!(failure(&granting(root.path()).allow(Capability::Files)).message().contains("Capability::Files"));
}

#[test]
fn a_builder_s_clones_have_their_own_grants() {
    let root = tree();
    let narrow = Interpreter::builder().folder(Folder::read_only(root.path().join("data")));
    narrow.build().unwrap();
    let wide = narrow.clone().folder(Folder::writable(root.path())).folder(Folder::writable(root.path().join("data")));
    run_on(root.path(), wide, "write(work + '/new', ''); refused(write, data + '/new', '')");
    run_on(root.path(), narrow, "refused(read, work + '/new')");
}

#[test]
fn the_grants_own_descriptors_are_neither_counted_nor_nameable() {
    let root = tree();
    let script = "
for number in range(3, 300):
    assert raises(OSError, os.listdir, number).errno == raises(OSError, os.stat, 'file', dir_fd=number).errno == errno.EBADF
with open(data + '/sub/../sub/file'):
    assert raises(OSError, open, work + '/new', 'w').errno == errno.EMFILE
assert not os.path.exists(work + '/new')";
    run_on(root.path(), granting(root.path()).descriptor_limit(1), script);
}

#[test]
fn a_wait_for_a_named_pipe_in_a_grant_can_be_stopped() {
    let root = tree();
    let pipe = root.path().join("work/pipe");
    let free = Interpreter::builder().allow(Capability::Files).build().unwrap();
    function_in(&free, "from os import mkfifo as f").call::<()>((&pipe,)).run().unwrap();
    let open = function_in(&granting(root.path()).build().unwrap(), "def f(path): open(path)");
    assert_timed_out(open.call::<()>((&pipe,)).timeout(MOMENT).run());
}

#[cfg(feature = "tls")]
#[test]
fn certificates_are_read_from_a_grant() {
    let root = tree();
    fs::copy("tests/lang/tls/_certificates/root.pem", root.path().join("secret/root.pem")).unwrap();
    let builder = granting(root.path()).folder(Folder::read_only("tests/lang/tls/_certificates").at("/certificates"));
    run_on(root.path(), builder, include_str!("folders/certificates.py"));
}

#[cfg(feature = "sqlite")]
#[test]
fn databases_stay_in_their_grants() {
    let root = tree();
    // A writer that is still open leaves descriptors which SQLite would reuse.
    let writer = Interpreter::builder().folder(Folder::writable(root.path()).at("/")).build().unwrap();
    let source = "
import sqlite3
for path in '/secret/old.db', '/data/old.db':
    with (reader := sqlite3.connect(path)): reader.executescript('CREATE TABLE t(n); INSERT INTO t VALUES (1), (2), (3)')
rows = reader.execute('SELECT n FROM t')
sqlite3.connect(path).close()";
    let _writing = writer.load("writer.py", source).unwrap();
    run_on(root.path(), granting(root.path()), include_str!("folders/databases.py"));
}

#[cfg(feature = "sqlite")]
#[test]
fn a_database_that_is_left_open_is_closed_within_its_grant() {
    let root = tree();
    let (work, secret) = (root.path().join("work"), root.path().join("secret"));
    fs::write(secret.join("new.db-wal"), "the host's").unwrap();
    let script = "
import sqlite3
sqlite3.left_open = sqlite3.connect(secret + '/new.db')
sqlite3.left_open.executescript('PRAGMA journal_mode = wal; CREATE TABLE t(n)')";
    run_on(root.path(), Interpreter::builder().folder(Folder::writable(&work).at(&secret)), script);
    crate::eventually(|| work.join("new.db").exists() && !work.join("new.db-wal").exists());
    assert!(secret.join("new.db-wal").exists());
}

#[test]
fn time_zones_need_no_files() {
    let root = tree();
    fs::write(root.path().join("secret/Zone"), "TZif").unwrap();
    run_on(root.path(), Interpreter::builder(), include_str!("folders/zones.py"));
    let keys = |builder: Builder, source| function_in(&builder.build().unwrap(), source).call::<Vec<String>>(()).run();
    // A path that is spelled otherwise is walked as any other folder is.
    let walked = "import zoneinfo\nzoneinfo.reset_tzpath(['/usr/share/../share/zoneinfo'])\ndef f(): return sorted(zoneinfo.available_timezones())";
    let listed = "import zoneinfo\ndef f(): return sorted(zoneinfo.available_timezones())";
    let all_files = Interpreter::builder().allow(Capability::Files);
    assert_eq!(keys(Interpreter::builder(), listed).unwrap(), keys(all_files, walked).unwrap());
}

#[test]
fn dots_from_a_moved_folder_never_reach_its_old_parent() {
    run("
os.makedirs(work + '/a/b'); os.mkdir(work + '/c'); write(work + '/a/x', 'kept')
folder = os.open(work + '/a/b', os.O_RDONLY)
assert os.stat('../x', dir_fd=folder).st_size == 4
os.rename(work + '/a/b', work + '/c/b'); os.mkdir(work + '/a/b')
assert raises(OSError, lambda: os.unlink('../x', dir_fd=folder)).errno == errno.ESTALE
assert read(work + '/a/x') == 'kept'");
}

#[test]
#[cfg(feature = "sqlite")]
fn sqlite_leaves_the_mode_of_a_read_only_file() {
    let root = tree();
    fs::write(root.path().join("data/empty"), "").unwrap();
    let script = "
import sqlite3
os.chmod(work + '/own', 0o700)
sqlite3.connect(f'file:{data}/empty?modeof={work}/own', uri=True).close()";
    run_on(root.path(), granting(root.path()), script);
}
