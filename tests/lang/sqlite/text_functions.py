# The functions that replace SQLite's own give its results, and its planner still uses an index for a pattern.
import hashlib
import random
import sqlite3

PIECES = [*"aAbB%%__**?[[]]^-\\é€0f \0"]
CALLS = ["like(a, b)", "like(a, b, c)", "like(a, b, '%')", "like(a, b, '_')", "like(a, b, '\\')", "glob(a, b)"]
CALLS += [f"{name}(b, c)" for name in ("instr", "unhex", "trim", "ltrim", "rtrim")]
CALLS += ["replace(b, c, a)", "instr(b, x'6161')", "instr(b, cast(x'a9' as text))"]
generator = random.Random(1)


def operand(pieces, longest):
    text = "".join(generator.choices(pieces, k=generator.randint(0, longest)))
    return generator.choices([text, text.encode() * 2, None, 10, 0.5], [30, 3, 1, 1, 1])[0]


def outcome(db, call, row):
    try:
        return db.execute(f"select typeof({call}), hex({call}) from (select ? a, ? b, ? c)", row).fetchone()
    except sqlite3.OperationalError as error:
        return str(error)


digest = hashlib.sha256()
for setting in "case_sensitive_like = off", "case_sensitive_like = 1", "encoding = 'utf-16'":
    db = sqlite3.connect(":memory:")
    db.execute("pragma " + setting)
    for _ in range(400):
        pieces = generator.sample(PIECES, 4)
        row = operand(pieces, 5), operand(pieces, 4), operand(pieces, 2)
        digest.update(repr([outcome(db, call, row) for call in CALLS]).encode())
    db.close()
# This is the digest that SQLite's own functions give.
print(digest.hexdigest()[:16])  # prints: 177572a3f3539d08

db = sqlite3.connect(":memory:")
db.executescript("create table t(x text); create index exact on t(x); create index folded on t(x collate nocase)")
db.execute("insert into t values ('ab'), ('AB'), ('b')")


def search(condition):
    sql = "select x from t where x " + condition
    print(db.execute("explain query plan " + sql).fetchone()[3], sorted(db.execute(sql)))


search("like 'a%'")  # prints: SEARCH t USING COVERING INDEX folded (x>? AND x<?) [('AB',), ('ab',)]
search("glob 'a*'")  # prints: SEARCH t USING COVERING INDEX exact (x>? AND x<?) [('ab',)]
db.execute("pragma case_sensitive_like = yes")
search("like 'a%'")  # prints: SEARCH t USING COVERING INDEX exact (x>? AND x<?) [('ab',)]
db.execute("pragma case_sensitive_like = no")
search("like 'a%' escape '!'")  # prints: SEARCH t USING COVERING INDEX folded (x>? AND x<?) [('AB',), ('ab',)]
db.create_function("like", 2, lambda pattern, text: text == "b")
print(db.execute("select x from t where x like 'a%'").fetchall())  # prints: [('b',)]
db.close()
