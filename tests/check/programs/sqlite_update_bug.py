"""Bug: two threads read a row, and each writes back its own increment."""

import sqlite3
import threading

db = sqlite3.connect(":memory:", check_same_thread=False)
db.execute("create table counter as select 0 as n")


def count():
    (n,) = db.execute("select n from counter").fetchone()
    db.execute("update counter set n = ?", [n + 1])


thread = threading.Thread(target=count)
thread.start()
count()
thread.join()
assert db.execute("select n from counter").fetchone() == (2,)
