# `execute` takes what follows a statement for a comment only if SQLite does too, and any column name can be split.
import random
import sqlite3

generator = random.Random(18)
db = sqlite3.connect(":memory:", detect_types=sqlite3.PARSE_COLNAMES)
traced, accepted = [], 0
db.set_trace_callback(traced.append)
for _ in range(2000):
    tail = "".join(
        generator.choices(["--", "/*", "*/", "-", "/", "*", "\n", " ", "select 2;"], k=generator.randrange(6))
    )
    try:
        db.execute("select 1;" + tail)
    except sqlite3.ProgrammingError:
        continue
    accepted += 1
    traced.clear()
    # SQLite reads `/*` as a comment only if something follows it.
    db.executescript("select 1;" + tail + " ")
    assert len(traced) == 1, tail
assert 500 < accepted < 1500, accepted

for _ in range(500):
    name = "".join(generator.choices("[] aé", k=generator.randrange(6)))
    label = name.partition("[")[0].removesuffix(" ") if "[" in name else name
    assert db.execute(f'select 1 as "{name}"').description[0][0] == label, name
db.close()
