# A table's name stays a name in a dump.
import contextlib
import sqlite3

with contextlib.closing(sqlite3.connect(":memory:")) as old, contextlib.closing(sqlite3.connect(":memory:")) as new:
    old.executescript("""CREATE TABLE "it's" (a, b); INSERT INTO "it's" VALUES (1, 'x')""")
    new.executescript("\n".join(old.iterdump()))
    print(new.execute('''SELECT * FROM "it's"''').fetchall())  # prints: [(1, 'x')]
