# fromisoformat refuses malformed fields. A seeded fuzz test checks it against the library's parser in Python.
import _pydatetime
import datetime
import random


def parse(kind, text):
    try:
        return kind.fromisoformat(text).isoformat()
    except ValueError:
        return None


malformed = ["2_20-01-01", "2020-+1-01", "2020011", "2020-01-01T12:30:4 ", "2020-01-01T12:30:45.Z", "２020-01-01"]
assert [parse(datetime.datetime, text) for text in malformed] == [None] * len(malformed)
print(parse(datetime.date, "2020010112"))  # prints: None
print(parse(datetime.datetime, "2020-01-01 12:30:45 +0100"))  # prints: 2020-01-01T12:30:45+01:00
print(parse(datetime.datetime, "2020-W53-4\ud80024:00"))  # prints: 2021-01-01T00:00:00

SEEDS = {
    "datetime": ["2020-01-02T03:04:05.678+01:30", "20200102T030405,123456789Z", "2020-W10-3 24:00", "2020W103T1230-01"],
    "date": ["2020-02-29", "20200102", "2020-W53", "2020W103"],
    "time": ["03:04:05.678+01:30:15", "T030405Z", "23:59", "12"],
}
chance = random.Random(1)
agreed = 0
for _ in range(6000):
    name = chance.choice(list(SEEDS))
    text = list(chance.choice(SEEDS[name]))
    for _ in range(chance.randint(1, 2)):
        start = chance.randrange(len(text) + 1)
        text[start : start + chance.randint(0, 1)] = chance.choice(["", *"0123456789-:+.,TWZ é\0\ud800"])
    text, kind = "".join(text), getattr(datetime, name)
    if (read := parse(kind, text)) is not None:
        assert parse(kind, read) == read, text
        # The two parsers accept slightly different texts, but must not read one differently.
        reference = parse(getattr(_pydatetime, name), text)
        assert reference in (None, read), (text, read, reference)
        agreed += reference == read
assert agreed > 500, agreed
