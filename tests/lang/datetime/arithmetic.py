# Seeded sums give what the library's classes in Python give.
import _pydatetime
import datetime
import random

EXPRESSIONS = """
    (day := date.fromordinal(ordinal)), day.isocalendar()[:], day.timetuple(), day.ctime()
    date.fromisocalendar(*date.fromordinal(ordinal).isocalendar()).strftime("%Y %G %j %f %z")
    (length := timedelta(microseconds=whole)), length * real, length / real, length // ordinal, length.total_seconds()
    divmod(timedelta(microseconds=whole), timedelta(seconds=-ordinal)), timedelta(whole % 99) / timedelta(ordinal)
    datetime.fromordinal(ordinal) - timedelta(microseconds=whole), date.fromordinal(ordinal) + timedelta(whole % 999)
    (moment := datetime.fromtimestamp(whole / 1e6, timezone(timedelta(minutes=ordinal % 999)))), moment.timestamp()
    datetime.fromtimestamp(real, UTC).astimezone(timezone.min) - datetime.max.replace(tzinfo=timezone.max)
"""


def outcome(code, module, numbers):
    try:
        return repr(eval(code, vars(module) | numbers))
    except (OverflowError, ValueError) as error:
        return type(error)


chance = random.Random(1)
codes = {line: compile(line.strip(), "sum", "eval") for line in EXPRESSIONS.strip().splitlines()}
for ordinal in [1, 2, 3_652_059, *(chance.randint(1, 3_652_059) for _ in range(200))]:
    size = 10 ** chance.randint(1, 17)
    numbers = {"ordinal": ordinal, "whole": chance.randint(-size, size), "real": chance.choice([0.5, -2.0, size / 7e9])}
    for line, code in codes.items():
        assert outcome(code, datetime, numbers) == outcome(code, _pydatetime, numbers), (line, numbers)

halves = [datetime.timedelta(microseconds=half / 2).microseconds for half in (1, 3, 5)]
print(halves, datetime.timedelta(10**30, hours=-24 * 10**30))  # prints: [0, 2, 2] 0:00:00

# A pickle's bytes are not all checked, so any of them must be safe to use.
for _ in range(300):
    state = chance.randbytes(2) + bytes([chance.randint(1, 12)]) + chance.randbytes(7)
    numbers = {"odd": datetime.datetime(state, datetime.timezone.min)}
    for use in ("odd.ctime(), odd.isocalendar(), hash(odd), odd.timestamp()", "odd.astimezone()", "odd - odd.max"):
        try:
            outcome(use, datetime, numbers)
        except TypeError as error:
            assert "offset-naive" in str(error)
