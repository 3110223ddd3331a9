# Each file in stored/ has the pickle of [PLAIN, TIMES] for protocols 0 to 5, one a line, in hexadecimal.
# cpython.hex is from CPython 3.14. first_release.hex is from the pure-Python pickle and _pydatetime.
import datetime
import pickle
from pathlib import Path

from _samples import PLAIN, TIMES


def recorded(name):
    lines = (Path(__file__).parent / "stored" / name).read_text().split()
    assert len(lines) == 6
    return [bytes.fromhex(line) for line in lines]


# CPython can load our pickles, because they are the bytes that it writes.
for protocol, data in enumerate(recorded("cpython.hex")):
    assert pickle.dumps([PLAIN, TIMES], protocol) == data, protocol

assert all(b"_offset" in data for data in recorded("first_release.hex"))
for data in recorded("cpython.hex") + recorded("first_release.hex"):
    for loads in (pickle.loads, pickle._loads):
        plain, times = loads(data)
        assert repr(plain) == repr(PLAIN) and repr(times) == repr(TIMES)
        assert plain[2][3]["key"] is plain[2][3][2]
        assert type(times[1][0]) is datetime.datetime and times[1][0].tzinfo is datetime.UTC

# The state in an old pickle cannot change a zone.
try:
    datetime.UTC.__setstate__((None, {"_offset": datetime.timedelta(hours=1), "_name": None}))
except TypeError as error:
    print(error)  # prints: a timezone cannot be changed
