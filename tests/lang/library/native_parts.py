# Library features that CPython gets from C modules which pyweft lacks.
import cProfile
import hashlib
import json
import locale
import os
import pickle
import pstats
from multiprocessing.pool import ThreadPool


def countdown(number):
    return number and countdown(number - 1)


with cProfile.Profile() as profile:
    countdown(3)
print(pstats.Stats(profile).get_stats_profile().func_profiles["countdown"].ncalls)  # prints: 4/1

# The vector is RFC 7914's.
print(hashlib.scrypt(b"", salt=b"", n=16, r=1, p=1, dklen=8).hex())  # prints: 77d6576238657b20

beside = []
pickled = pickle.dumps(pickle.PickleBuffer(b"abc"), 5, buffer_callback=beside.append)
print(b"abc" in pickled, bytes(pickle.loads(pickled, buffers=beside)))  # prints: False b'abc'

with ThreadPool(2) as pool:
    print(pool.map(abs, [-1, -2]))  # prints: [1, 2]

print(os.spawnlp(os.P_WAIT, "sh", "sh", "-c", "exit 3"), os.spawnl(os.P_WAIT, "sh", "sh"))  # prints: 3 127
print(locale.nl_langinfo(locale.MON_2))  # prints: February

with open(json.__file__) as source:
    assert "def loads(" in source.read()
