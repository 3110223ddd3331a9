# Values, rows, functions and blobs make the round trip, with SQLite's usual defaults.
import math
import sqlite3
import sys

events = []
sys.addaudithook(lambda event, args: events.append(event) if event.startswith("sqlite3.") else None)
db = sqlite3.connect(":memory:", detect_types=sqlite3.PARSE_DECLTYPES)
print(events)  # prints: ['sqlite3.connect', 'sqlite3.connect/handle']

values = (None, -(2**63), 1.5, "é\0x", "", b"\0\xff", b"")
assert db.execute("select ?, ?, ?, ?, ?, ?, ?", values).fetchone() == values
assert db.execute("pragma foreign_keys").fetchone() == (0,)
assert db.execute("select sqrt(4), ceil(3), floor(-1.5), ln(0), log(2, 8), mod(7, 4), cos('x'), pi()").fetchone() == (
    2.0, 3, -2.0, None, 3.0, 3.0, None, math.pi,
)  # fmt: skip

sqlite3.register_adapter(complex, repr)
sqlite3.register_converter("complex", lambda data: complex(data.decode()))
db.execute("create table t(z complex, b)")
assert db.executemany("insert into t values (:z, zeroblob(6))", [{"z": 1j}, {"z": 2j}]).rowcount == 2
db.row_factory = sqlite3.Row
print([dict(row) for row in db.execute("select z from t")])  # prints: [{'z': 1j}, {'z': 2j}]
db.row_factory = None

# A cached statement describes its new columns after the table changes.
assert len(db.execute("select * from t").description) == 2
db.execute("alter table t add c")
assert len(db.execute("select * from t").description) == 3

with db.blobopen("t", "b", 1) as blob:
    blob[::-2] = b"abc"
    print(blob[:], blob[::-2])  # prints: b'\x00c\x00b\x00a' b'abc'
db.commit()

# Statements that were compiled for the old database are not used for the new one.
other = sqlite3.connect(":memory:")
other.executescript("create table padding(x); create table t(only); insert into t values (7)")
db.deserialize(other.serialize())
print(db.execute("select * from t").fetchall())  # prints: [(7,)]
db.close()
other.close()
