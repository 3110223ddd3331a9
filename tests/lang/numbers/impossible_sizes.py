# A result that cannot be had is an error, never the end of the process.
import array
import math
import struct

attempts = [
    lambda: 1 << 10**15,
    lambda: 1 << 10**30,
    lambda: (1).to_bytes(10**15),
    lambda: math.factorial(10**30),
    lambda: struct.pack(f"{10**15}x"),
    lambda: array.array("d", [1.0]) * 10**15,
    lambda: float(10**400),
    lambda: 10**400 / 3,
]
for attempt in attempts:
    try:
        attempt()
    except (MemoryError, OverflowError):
        pass
    else:
        raise AssertionError("it gave a result")

print(0 << 10**30, -5 >> 10**30, 1**10**30)  # prints: 0 -1 1
try:
    str(10**4300)
except ValueError as error:
    print(str(error).split(" for ")[0])  # prints: Exceeds the limit (4300 digits)
try:
    int("0" * 4301)
except ValueError as error:
    print(str(error).split(": ")[1].split(";")[0])  # prints: value has 4301 digits
try:
    int.__new__(bool, 2)
except TypeError as error:
    print(error)  # prints: int.__new__(bool) is not safe, use bool.__new__()
