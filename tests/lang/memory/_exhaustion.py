"""Leaves the process only so much more memory."""

import contextlib
import gc
import resource

MB = 1 << 20


def in_use():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmData:"))


@contextlib.contextmanager
def room_for(size):
    gc.collect()
    # A refusal makes the process give back what it only caches.
    with contextlib.suppress(MemoryError):
        bytearray(1 << 50)
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (in_use() + size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def runs_out(size, action):
    with room_for(size):
        try:
            action()
        except MemoryError:
            return True
    return False
