"""Where the system refuses nothing, a program that runs away gets MemoryError before it has filled the memory.

RLIMIT_RSS stands in for a container's limit. Linux does not enforce it, so nothing but pyweft keeps to it.
"""

import subprocess
import sys

CHILD = """
import resource, threading

LIMIT = 160 << 20
resource.setrlimit(resource.RLIMIT_RSS, (LIMIT, LIMIT))
# This only keeps a failure from harming the machine.
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))

def hoard(make):
    kept = []
    try:
        while True:
            kept.append(make())
    except MemoryError:
        return len(kept)

def double():
    text = "x"
    while True:
        text += text

def in_threads(make):
    threads = [threading.Thread(target=hoard, args=(make,)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

assert hoard(lambda: [None] * 30) > 100_000
assert hoard(lambda: b"x" * 100_000) > 500
assert hoard(lambda: b"x" * 10_000_000) > 5
# These pages are not touched, so the system does not count them yet.
assert 5 < hoard(lambda: bytes(10_000_000)) < 17
hoard(double)
in_threads(lambda: "x" * 20_000_000)
in_threads(lambda: [None] * 100)

# Garbage makes way.
for _ in range(100):
    cycle = [b"x" * 5_000_000]
    cycle.append(cycle)

with open("/proc/self/status") as status:
    peak = next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM:"))
assert peak < LIMIT, peak
"""
print(subprocess.run([sys.executable, "-c", CHILD]).returncode)  # prints: 0
