import contextlib
import os
import shelve
import sqlite3

from tree import data, raises, refused, secret, work

for mode in "delete", "truncate", "wal":
    with contextlib.closing(sqlite3.connect(f"{work}/{mode}.db")) as database:
        assert database.execute(f"PRAGMA journal_mode = {mode}").fetchone() == (mode,)
        database.execute("ATTACH ? AS other", [f"{work}/other_{mode}.db"])
        database.executescript("CREATE TABLE t(n); CREATE TABLE other.u(n); CREATE TEMP TABLE v(n)")
        with database:
            database.execute("INSERT INTO t VALUES (1)")
            database.execute("INSERT INTO u VALUES (2)")
            assert os.path.exists(f"{work}/{mode}.db-{'wal' if mode == 'wal' else 'journal'}")
        database.execute("VACUUM")
        database.execute("VACUUM INTO ?", [f"{work}/copy_{mode}.db"])
        raises(
            sqlite3.IntegrityError, database.executescript, "CREATE TABLE w(n NOT NULL); INSERT INTO w VALUES (NULL)"
        )
    with contextlib.closing(sqlite3.connect(f"file:{work}/copy_{mode}.db?mode=ro", uri=True)) as database:
        assert database.execute("SELECT n FROM t").fetchall() == [(1,)]
assert [name for name in os.listdir(work) if "-" in name] == ["truncate.db-journal"]

with shelve.open(work + "/shelf") as shelf:
    shelf["key"] = [1]
with shelve.open(work + "/shelf", "r") as shelf:
    assert shelf["key"] == [1]

with contextlib.closing(sqlite3.connect(data + "/old.db", timeout=0)) as database:
    assert database.execute("SELECT count(*) FROM t").fetchone() == (3,)
    assert "readonly" in str(raises(sqlite3.OperationalError, database.execute, "DELETE FROM t"))
refused(sqlite3.connect, data + "/new.db")

os.symlink(secret + "/old.db", work + "/link.db")
with contextlib.closing(sqlite3.connect(work + "/delete.db")) as database:
    for path in secret + "/old.db", secret + "/new.db", work + "/../secret/old.db", work + "/link.db":
        refused(sqlite3.connect, path)
        refused(sqlite3.connect, f"file:{path}?vfs=unix-none", uri=True)
        refused(database.execute, "ATTACH ? AS other", [path])
        refused(database.execute, "VACUUM INTO ?", [path])
    raises(sqlite3.OperationalError, sqlite3.connect, f"file:{work}/delete.db?vfs=unix-dotfile", uri=True)

    # A journal is not written through a link.
    os.symlink(secret + "/journal", work + "/delete.db-journal")
    raises(sqlite3.OperationalError, database.execute, "DROP TABLE t")
