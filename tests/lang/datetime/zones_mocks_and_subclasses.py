import copy
import datetime
import enum
import os
import time
from unittest import mock

real = datetime.datetime

# Mocks of the `time` module and a subclass's attributes leave it alone.
with mock.patch("datetime.datetime"), mock.patch("time.time") as clock, mock.patch("time.localtime"):
    assert (real(2030, 1, 2) - datetime.timedelta(days=1)).day == 1
    assert real.now().year > 2000 and real.fromtimestamp(1e9).year == 2001 and not clock.called
with mock.patch("time.time", return_value=1e9):
    assert datetime.date.today().year == 2001


class Stamp(real):
    def __init__(self, *args, **keywords):
        self._year = self.min = "mine"


print(repr(Stamp(2020, 1, 1) + datetime.timedelta(1)))  # prints: Stamp(2020, 1, 2, 0, 0)
print(repr(copy.replace(Stamp(2020, 1, 1), fold=1)))  # prints: Stamp(2020, 1, 1, 0, 0, fold=1)
assert real.max is real.max and datetime.timezone(datetime.timedelta(0)) is datetime.UTC


# Libraries that freeze the time derive from both classes, under a metaclass.
class Pretending(type):
    def __instancecheck__(cls, instance):
        return isinstance(instance, datetime.date)


class FrozenDate(datetime.date, metaclass=Pretending):
    pass


class Frozen(real, FrozenDate, metaclass=Pretending):
    def __new__(cls, *args, **keywords):
        return real.__new__(cls, *args, **keywords)

    @classmethod
    def now(cls, tz=None):
        return cls(2012, 1, 14, tzinfo=datetime.UTC).astimezone(tz)


Frozen.min = Frozen(1, 1, 1)
assert isinstance(real.min, Frozen) and type(Frozen.min) is Frozen and type(Frozen.fromordinal(5)) is Frozen
print(Frozen.now(datetime.timezone.max))  # prints: 2012-01-14 23:59:00+23:59


class Holiday(datetime.date, enum.Enum):
    NEW_YEAR = 2020, 1, 1


assert Holiday(datetime.date(2020, 1, 1)).weekday() == 2

# The local zone follows TZ, through the hour that repeats and the one that is skipped.
os.environ["TZ"] = "EST5EDT,M3.2.0,M11.1.0"
time.tzset()
first, second = real.fromtimestamp(1414906200), real.fromtimestamp(1414906200 + 3600)
print(first, first == second, first.fold, second.fold)  # prints: 2014-11-02 01:30:00 True 0 1
print(second.timestamp() - first.timestamp(), second.astimezone().tzname())  # prints: 3600.0 EST
print(real(2015, 3, 8, 2, 30).astimezone())  # prints: 2015-03-08 03:30:00-04:00
print(real(2015, 3, 8, 2, 30, fold=1).astimezone())  # prints: 2015-03-08 01:30:00-05:00
