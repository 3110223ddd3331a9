# A deep schema that was made on a large stack gives an exception on a small one, where a plain schema still works.
import contextlib
import sqlite3
import threading

db, plain = (sqlite3.connect(":memory:", check_same_thread=False) for _ in range(2))
plain.execute("create table t as select 3 x")
columns = "".join(f", c{n + 1} as (c{n}{'+1' * 900})" for n in range(5))
db.executescript(f"create table checked(b, check({'b+' * 990}1)); create table chained(c0{columns})")
finished = []


def use_schemas():
    for sql in "insert into checked values (1)", "select c5 from chained":
        with contextlib.suppress(RecursionError, sqlite3.DatabaseError):
            db.execute(f"{sql} -- compiled afresh {len(finished)}")
    finished.extend(plain.execute("select x from t"))


for size in (500 << 10, 700 << 10, 1000 << 10, 1500 << 10, 2200 << 10):
    use_schemas()
    threading.stack_size(size)
    thread = threading.Thread(target=use_schemas)
    thread.start()
    thread.join()
assert finished == [(3,)] * 10
assert db.execute("select count(*) >= 5 from checked").fetchone() == (1,)
db.close()
plain.close()
