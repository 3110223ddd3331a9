//! `sqlite3` keeps to an embedded interpreter's capabilities and limits.

use pyweft::{Capability, Interpreter};

use crate::{PATIENCE, exception, function_in};

const RUNS_TEXT: &str = "
import sqlite3
db = sqlite3.connect(':memory:', isolation_level=None, check_same_thread=False)
ROWS = 'with recursive n(x) as (select 1 union all select x + 1 from n limit ?) '
def f(text, path): exec(text, globals(), {'path': path})";

#[test]
fn every_way_to_a_file_needs_the_capability() {
    let folder = tempfile::tempdir().unwrap();
    let closed = function_in(&Interpreter::new().unwrap(), RUNS_TEXT);
    let open = function_in(&Interpreter::builder().allow(Capability::Files).build().unwrap(), RUNS_TEXT);
    let texts = [
        "sqlite3.connect(path).close()",
        "sqlite3.connect(f'file:{path}?vfs=unix-none', uri=True).close()",
        "db.execute('attach ? as one', [path])",
        "db.execute('attach ? as two', [f'file:{path}?vfs=unix'])",
        "db.execute('vacuum into ?', [path])",
        "db.executescript('pragma temp_store = file; create temp table t as select zeroblob(9000000)')",
    ];
    for (number, text) in texts.into_iter().enumerate() {
        let path = folder.path().join(number.to_string());
        assert_eq!(exception(closed.call::<()>((text, &path)).run()).type_name(), "PermissionError", "{text}");
        assert!(!path.exists(), "{text}");
        open.call::<()>((text, &path)).run().unwrap();
    }
}

#[test]
fn temporary_data_stays_in_memory_without_files() {
    let f = function_in(&Interpreter::new().unwrap(), RUNS_TEXT);
    let text = "db.executescript('create temp table t as select zeroblob(9000000); vacuum')";
    f.call::<()>((text, "")).run().unwrap();
}

#[test]
fn memory_counts_towards_a_budget_and_comes_back() {
    let py = Interpreter::new().unwrap();
    let f = function_in(&py, RUNS_TEXT);
    let before = py.memory_used();
    for text in [
        "db.execute('select length(randomblob(100000000))')",
        "db.execute('create table t as ' + ROWS + 'select randomblob(999) from n', [-1])",
        "db.execute('create table u(x)')\nwhile True: db.execute('insert into u values (randomblob(999))')",
    ] {
        let error = exception(f.call::<()>((text, "")).memory_budget(8 << 20).timeout(PATIENCE).run());
        assert_eq!(error.type_name(), "MemoryError", "{text}");
    }
    assert!(py.memory_used() > before + (4 << 20));
    f.call::<()>(("db.close()", "")).run().unwrap();
    assert!(py.memory_used() < before + (2 << 20));
}

#[test]
fn files_count_towards_the_descriptor_limit() {
    let folder = tempfile::tempdir().unwrap();
    let py = Interpreter::builder().allow(Capability::Files).descriptor_limit(8).build().unwrap();
    let (f, path) = (function_in(&py, RUNS_TEXT), folder.path().join("db"));
    f.call::<()>(("for _ in range(20): sqlite3.connect(path).close()", &path)).run().unwrap();
    let text = "import contextlib\nwith contextlib.ExitStack() as stack:\n for _ in range(20): stack.callback(sqlite3.connect(path).close)";
    assert!(exception(f.call::<()>((text, &path)).run()).type_name().ends_with("OperationalError"));
}

#[test]
fn interpreters_do_not_share_named_databases() {
    for name in ["file:name?mode=memory&cache=shared", "file:/name?vfs=memdb"] {
        let functions = [(); 2].map(|()| function_in(&Interpreter::new().unwrap(), RUNS_TEXT));
        for f in &functions {
            let text = "db.execute('attach ? as named', [path]); db.execute('create table named.t(x)')";
            f.call::<()>((text, name)).run().unwrap();
        }
    }
}
