# A map and its file see each other's changes, through items, file methods and buffers.
import mmap
import os
import re
import tempfile

with tempfile.TemporaryFile(buffering=0) as file:
    file.write(b"one\ntwo\n")
    with mmap.mmap(file.fileno(), 0) as mapped:
        mapped[:3] = b"ONE"
        os.pwrite(file.fileno(), b"T", 4)
        print(mapped.readline(), mapped.find(b"wo"), mapped[-2])  # prints: b'ONE\n' 5 111
        print(re.findall(rb"\w+", mapped))  # prints: [b'ONE', b'Two']
        with memoryview(mapped) as view:
            view[0] = ord("o")
            os.pwrite(file.fileno(), b"W", 5)
    print(os.pread(file.fileno(), 8, 0))  # prints: b'oNE\nTWo\n'
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as private:
        private[0] = ord("x")
    print(os.pread(file.fileno(), 1, 0))  # prints: b'o'
