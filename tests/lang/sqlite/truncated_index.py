# Truncating the index of an open WAL database is an error until its connections close, and loses no commit.
import faulthandler
import os
import sqlite3
import tempfile


def fails(db, sql):
    try:
        db.execute(sql).fetchall()
    except sqlite3.OperationalError as error:
        return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_IOERR
    return False


faulthandler.enable()
for first_use in "select count(*) from t", "insert into t values (0)", "pragma wal_checkpoint(truncate)", None:
    with tempfile.TemporaryDirectory() as folder:
        db, second, unrelated = (sqlite3.connect(f"{folder}/{name}", autocommit=True) for name in "aab")
        for connection in db, unrelated:
            connection.executescript("pragma journal_mode = wal; pragma synchronous = off; create table t(x)")
        db.executemany("insert into t values (zeroblob(?))", [[3000]] * 50)
        second.execute("select count(*) from t").fetchall()
        os.truncate(f"{folder}/a-shm", 0)
        if first_use:
            assert fails(db, first_use) and fails(second, "insert into t values (0)")
        unrelated.execute("insert into t values (0)")
        for connection in db, second, unrelated:
            connection.close()
        db = sqlite3.connect(f"{folder}/a")
        assert db.execute("select count(*) from t").fetchall() == [(50,)]
        assert db.execute("pragma integrity_check").fetchall() == [("ok",)]
        db.close()
