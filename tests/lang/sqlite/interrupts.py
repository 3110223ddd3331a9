# Long queries and waits for a busy database can be interrupted, and hold up no other thread.
import gc
import os
import sqlite3
import tempfile
import threading
import time

import pyweft

ENDLESS = "with recursive n(x) as (select 1 union all select x + 1 from n) "


def times_out(work, *args):
    try:
        with pyweft.timeout(0.05):
            work(*args)
    except TimeoutError:
        return True
    return False


def fails(error, work, *args):
    try:
        work(*args)
    except error:
        return True
    return False


class Sleeper:
    def step(self, _):
        time.sleep(60)


db = sqlite3.connect(":memory:", check_same_thread=False)
db.create_function("nap", 0, lambda: time.sleep(60))
db.create_aggregate("naps", 1, Sleeper)
assert times_out(db.execute, ENDLESS + "select count(*) from n")
assert times_out(db.execute(ENDLESS + "select x from n").fetchall)
assert times_out(db.executescript, ENDLESS + "select x from n")
assert times_out(db.execute, "select nap()")
assert times_out(db.execute, "select naps(1)")

# One call of a function either stops or takes linear time.
text, almost = "a" * 4_000_000, "a" * 2000 + "b"
assert times_out(db.execute, "select ? like ?", [text, "%" + almost])
assert times_out(db.execute, "select ? glob ?", [text, "*[a]" + almost])
assert times_out(db.execute, "select trim(?, ?)", [text, "b" * 100_000 + "a"])
assert times_out(db.execute, "select unhex(?, ?)", [" " * 1_000_000, "b" * 100_000 + " "])
found = db.execute("select instr(?1, ?2), replace(?1, ?2, '') = ?1", [text, "a" * 2_000_000 + "b"])
assert found.fetchall() == [(0, 1)]

# SQLite rolls back the transaction of an interrupted write, so a commit must not pretend to save it.
db.execute("create table t(x)")
db.execute("insert into t values (0)")
assert times_out(db.execute, "insert into t " + ENDLESS + "select x from n where x < 0")
assert fails(sqlite3.OperationalError, db.commit)
db.rollback()
db.commit()

# A collation that fails leaves no row in the wrong place of an index.
is_slow = False
db.create_collation("slow", lambda a, b: time.sleep(60) if is_slow else (a > b) - (a < b))
db.executescript("create table c(x text collate slow); create index i on c(x); insert into c values ('b'), ('d')")
for db.isolation_level in (None, ""):
    is_slow = True
    assert times_out(db.execute, "insert into c values ('a')")
    is_slow = False
    assert db.execute("select x from c order by x").fetchall() == [("b",), ("d",)]
    assert db.execute("pragma integrity_check").fetchall() == [("ok",)]
    db.rollback()

# Another thread can collect garbage, give up waiting for the connection, and interrupt the query.
started = threading.Event()
db.create_function("started", 0, started.set)
outcome = []
query = ENDLESS + "select count(*) from n where x > 1 or started()"
thread = threading.Thread(target=lambda: outcome.append(fails(sqlite3.OperationalError, db.execute, query)))
thread.start()
started.wait()
gc.collect()
assert times_out(db.execute, "select 1")
db.interrupt()
thread.join()
assert outcome == [True]
db.close()

# A wait for a shared cache can be interrupted, however the cache was attached.
SHARED = "file:busy?mode=memory&cache=shared"
owner, early, *late = (sqlite3.connect(name, check_same_thread=False) for name in (SHARED, "", "", "", ""))
owner.execute("create table t as select 1")
early.execute("attach ? as shared", [SHARED])
started, released = threading.Event(), threading.Event()
owner.create_function("hold", 0, lambda: started.set() or released.wait())
thread = threading.Thread(target=owner.execute, args=["select hold() from t"])
thread.start()
started.wait()
assert times_out(early.execute, "select * from shared.t")
assert times_out(late[0].execute, "attach ? as shared", [SHARED])
assert times_out(late[1].execute, f"attach '{SHARED}' as shared")
assert times_out(late[2].executescript, f"select 1; attach '{SHARED}' as shared")
released.set()
thread.join()
assert early.execute("select * from shared.t").fetchall() == [(1,)]
for connection in (owner, early, *late):
    connection.close()

with tempfile.TemporaryDirectory() as folder:
    os.mkfifo(f"{folder}/pipe")
    assert fails(sqlite3.OperationalError, lambda: sqlite3.connect(f"file:{folder}/pipe?mode=ro", uri=True))
    holder, waiter, copy = (sqlite3.connect(name, timeout=10**6) for name in (f"{folder}/db", f"{folder}/db", ""))
    holder.executescript("create table t(x); begin exclusive")
    assert times_out(waiter.execute, "select * from t")
    assert waiter.execute("pragma busy_timeout").fetchone() == (10**9,)
    waiter.execute("pragma busy_timeout = 999999999")
    assert times_out(waiter.execute, "select * from t")
    assert times_out(waiter.backup, copy)
    assert waiter.execute("pragma busy_timeout").fetchone() == (999999999,)
    holder.commit()
    assert waiter.execute("select * from t").fetchall() == []
    for connection in (holder, waiter, copy):
        connection.close()
