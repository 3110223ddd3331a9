# Callbacks, other threads and deep SQL get exceptions where SQLite itself would crash.
import contextlib
import gc
import itertools
import sqlite3
import threading
import warnings
import weakref

warnings.simplefilter("ignore", ResourceWarning)


def fails(error, work, *args):
    try:
        work(*args)
    except error:
        return True
    return False


def filled(**options):
    db = sqlite3.connect(":memory:", **options)
    db.executescript("create table t(x, b); insert into t values ('a', x'00'), ('b', x'00'), ('c', x'00')")
    return db


def in_aggregate(db, act):
    methods = {name: lambda *_: act() for name in ("step", "inverse", "value", "finalize")}
    db.create_window_function("f", 1, type("Window", (), methods))
    return "select f(x) over (rows 1 preceding) from t"


def in_converter(db, act):
    db.text_factory = lambda _: act()


CALLBACKS = [
    lambda db, act: db.create_function("f", 1, lambda _: act()) or "select f(x) from t",
    lambda db, act: db.create_collation("c", lambda a, b: act() or 1) or "select x from t order by x collate c",
    lambda db, act: db.set_authorizer(lambda *_: act() or 0),
    lambda db, act: db.set_progress_handler(act, 1),
    lambda db, act: db.set_trace_callback(lambda _: act()),
    in_aggregate,
    in_converter,
]
ACTIONS = [
    "db.close()",
    "db.__init__(':memory:')",
    "db.executescript('drop table t; vacuum')",
    "db.executescript('begin; delete from t; create table u(x); rollback')",
    "db.deserialize(image)",
    "other.backup(db)",
    "db.backup(other)",
    "db.create_function('f', 1, None); db.create_collation('c', None)",
    "db.blobopen('t', 'b', 1).write(b'x')",
    "cursor.close()",
    "cursor.execute('select 1')",
]
other = filled()
image = other.serialize()
for (number, install), action in itertools.product(enumerate(CALLBACKS), ACTIONS):
    db = filled()
    cursor, is_acting, runs = db.cursor(), False, 0

    def act(action=action):
        global is_acting, runs
        if not is_acting:
            is_acting, runs = True, runs + 1
            with contextlib.suppress(sqlite3.Error):
                exec(action)
            is_acting = False

    with contextlib.suppress(sqlite3.Error):
        cursor.execute(install(db, act) or "select x from t").fetchall()
    assert runs, (number, action)
    db.close()

# A database cannot be replaced under its readers, or used while a backup writes to it.
db = filled()
cursor = db.execute("select x from t")
assert fails(sqlite3.OperationalError, db.deserialize, image)
del cursor
refusals = []


def meddle(*_):
    refusals.extend(fails(sqlite3.OperationalError, act) for act in (db.close, other.close, other.serialize))


db.backup(other, pages=1, progress=meddle)
assert refusals and all(refusals)

# SQL reaches no pointers, libraries or process-wide settings.
for sql, parameters in [
    ("select fts3_tokenizer('simple', ?)", [b"\1" * 8]),
    ("select fts3_tokenizer(?)", ["simple"]),
    ("select load_extension('missing')", []),
    ("pragma temp_store_directory = '.'", []),
    ("pragma hard_heap_limit = 1", []),
]:
    assert fails(sqlite3.DatabaseError, db.execute, sql, parameters), sql
db.execute("pragma threads = 4")
assert db.getlimit(sqlite3.SQLITE_LIMIT_WORKER_THREADS) == 0

# A callback of one connection cannot wait for the cache that it shares with another.
first, second = (sqlite3.connect("file:pair?mode=memory&cache=shared", uri=True) for _ in range(2))
first.executescript("create table t(x); insert into t values (1)")
first.create_function("f", 0, lambda: fails(sqlite3.OperationalError, second.execute, "select * from t"))
assert first.execute("select f() from t").fetchall() == second.execute("select * from t").fetchall() == [(1,)]

# A connection is collected even if its own callback refers to it.
db = type("Subclass", (sqlite3.Connection,), {})(":memory:")
db.create_function("f", 0, lambda db=db: 0)
reference = weakref.ref(db)
del db
gc.collect()
assert reference() is None

# Threads share a connection until one closes it.
db = filled(check_same_thread=False)
db.create_function("same", 1, lambda x: x)
errors = []


def work(closes):
    try:
        for n in range(10**9):
            row = db.execute("insert into t values (?, x'00')", [n]).lastrowid
            assert db.execute("select same(x) from t where rowid >= ?", [row]).fetchone() == (n,)
            if closes and n == 100:
                db.close()
    except Exception as error:
        errors.append(type(error))


threads = [threading.Thread(target=work, args=[n == 0]) for n in range(3)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
assert errors == [sqlite3.ProgrammingError] * 3, errors

# Deep recursion in SQLite ends in an exception, whatever the size of the stack.
DEEP = [
    "select " + "1+" * 998 + "1",
    "select " + "abs(" * 800 + "1" + ")" * 800,
    "select 1" + " union select 1" * 499,
    "select " + "(select " * 300 + "1" + ")" * 300,
    "select json('" + "[" * 999 + "]" * 999 + "')",
    "select '" + "a" * 24_000 + "' like '" + "%a" * 24_000 + "'",
    "with v0 as (select 1)"
    + "".join(f", v{n + 1} as (select * from v{n})" for n in range(3000))
    + " select * from v3000",
    "select recurse()",
]


def go_deep():
    db = sqlite3.connect(":memory:")
    db.create_function("recurse", 0, lambda: db.execute("select recurse()").fetchone()[0])
    for sql in DEEP:
        with contextlib.suppress(RecursionError, sqlite3.OperationalError):
            db.execute(sql).fetchall()
    finished.append(True)


finished = []
for size in (128 << 10, 400 << 10, 1 << 20, 8 << 20):
    threading.stack_size(size)
    thread = threading.Thread(target=go_deep)
    thread.start()
    thread.join()
assert len(finished) == 4
