# A map is the file itself, for views, for other threads and for other descriptors.
import mmap
import os
import re
import struct
import tempfile
import threading

with tempfile.TemporaryFile("a+b") as file:
    file.truncate(16000)
    mapped = mmap.mmap(file.fileno(), 0)
    other = mmap.mmap(file.fileno(), 0)
    with memoryview(mapped) as view:
        view[:4] = b"ours"
        other[8:12] = b"them"
        print(os.pread(file.fileno(), 4, 0), bytes(view[8:12]), re.search(b"t.+m", mapped).span())
        # prints: b'ours' b'them' (8, 12)
        for refused in mapped.close, lambda: mapped.resize(10):
            try:
                refused()
            except BufferError:
                print("exported")
        # prints: exported
        # prints: exported

    def fill(first):
        for index in range(first, first + 500):
            struct.pack_into("q", mapped, index * 8, index)

    def take(into):
        while chunk := mapped.read(8):
            into += struct.unpack("q", chunk)

    taken = [[] for _ in range(4)]
    for work, arguments in (fill, range(0, 2000, 500)), (take, taken):
        threads = [threading.Thread(target=work, args=[argument]) for argument in arguments]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    print(struct.unpack("2000q", os.pread(file.fileno(), 16000, 0)) == tuple(range(2000)))  # prints: True
    print(sorted(sum(taken, [])) == list(range(2000)))  # prints: True

# Far more than could be copied.
with tempfile.TemporaryFile() as file:
    file.truncate(1 << 40)
    for place in 262_143, 3_000_000:
        os.pwrite(file.fileno(), b"key=7", place)
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        print(struct.unpack_from("q", mapped, 1 << 39), mapped[-1])  # prints: (0,) 0
        for pattern in rb"key=\d", rb"(?<=\0)[jk]ey":
            matches = re.finditer(pattern, mapped)
            print(next(matches).start(), next(matches).start())
        # prints: 262143 3000000
        # prints: 262143 3000000
        del matches
