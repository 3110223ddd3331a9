# Using a page that the file has lost raises, by every way to the memory, and the map goes on working.
import faulthandler
import hashlib
import io
import mmap
import os
import re
import signal
import struct
import tempfile

SIZE = 10 << 20


def outcome(use):
    try:
        return use()
    except (OSError, TypeError) as error:
        return type(error).__name__


def check(**options):
    with tempfile.TemporaryFile() as file:
        file.truncate(SIZE)
        mapped = mmap.mmap(file.fileno(), 0, **options)
        view = memoryview(mapped)
        mapped[:4] = b"head"
        file.truncate(mmap.PAGESIZE)
        uses = [
            lambda: mapped[-1], lambda: mapped[:], lambda: mapped[::-4096], mapped.read, mapped.readline,
            lambda: mapped.find(b"x"), lambda: mapped.rfind(b"x"), lambda: mapped.move(SIZE - 4, 0, 4),
            lambda: mapped.__setitem__(-1, 1), lambda: view[-1], lambda: view.__setitem__(-1, 1), view.tobytes,
            lambda: struct.unpack_from("q", mapped, SIZE - 8), lambda: struct.pack_into("q", mapped, SIZE - 8, 1),
            lambda: re.search(b"x", mapped), lambda: hashlib.md5(mapped), lambda: bytes(mapped),
            lambda: io.BytesIO(b"x").readinto(view[-1:]), lambda: os.write(file.fileno(), view[-1:]),
        ]  # fmt: skip
        print({outcome(use) for use in uses}, outcome(lambda: mapped[:4]), end=" ")
        os.pwrite(file.fileno(), b"tail", SIZE - 4)
        print(outcome(lambda: bytes(view[-4:])))


check()  # prints: {'OSError'} b'head' b'tail'
faulthandler.enable()
check(access=mmap.ACCESS_COPY)  # prints: {'OSError'} b'head' b'tail'
faulthandler.disable()
signal.signal(signal.SIGBUS, lambda *_: print("sent"))
check()  # prints: {'OSError'} b'head' b'tail'
signal.raise_signal(signal.SIGBUS)  # prints: sent

# With no descriptor to map the file back in, the map stays unusable.
check(trackfd=False)  # prints: {'OSError'} OSError OSError

print(outcome(lambda: mmap.mmap(-1, 10, prot=0)[0]), outcome(lambda: mmap.mmap(-1, 10).madvise(102)))
# prints: TypeError OSError
