"""Files as arrays of bytes.

Nothing is really mapped, since touching a mapping of a file that has shrunk kills the process. Each access reads or
writes the file, which others see at once, just as they would through a mapping. A buffer, such as a `memoryview`, is a
copy of the contents, and what was changed in it is written back when the last one is released.
"""

import errno
import fcntl
import operator
import os
import stat
from collections.abc import Buffer, Iterator
from typing import Self

ACCESS_DEFAULT, ACCESS_READ, ACCESS_WRITE, ACCESS_COPY = range(4)
PROT_READ, PROT_WRITE, PROT_EXEC = 1, 2, 4
MAP_SHARED, MAP_PRIVATE, MAP_ANONYMOUS, MAP_POPULATE = 0x1, 0x2, 0x20, 0x8000
MAP_ANON = MAP_ANONYMOUS
MADV_NORMAL, MADV_RANDOM, MADV_SEQUENTIAL, MADV_WILLNEED = range(4)
PAGESIZE = ALLOCATIONGRANULARITY = os.sysconf("SC_PAGESIZE")
error = OSError

_SEARCH_STEP = 1 << 16


class mmap:
    """A part of a file, or plain memory if `fileno` is -1. It is both a sequence of bytes and a file."""

    closed: bool = True
    _position: int
    _exports: int
    _file: int
    _offset: int
    _length: int
    _access: int
    # The contents of plain or private memory. Also those of a file, while it has buffers.
    _memory: bytearray | None
    _as_exported: bytes

    def __new__(
        cls,
        fileno: int,
        length: int,
        flags: int = MAP_SHARED,
        prot: int = PROT_READ | PROT_WRITE,
        access: int = ACCESS_DEFAULT,
        offset: int = 0,
        *,
        trackfd: bool = True,
    ) -> Self:
        if min(operator.index(length), operator.index(offset)) < 0:
            raise OverflowError(f"memory mapped {'length' if length < 0 else 'offset'} must be positive")
        if access not in range(4):
            raise ValueError("mmap invalid access parameter.")
        if access != ACCESS_DEFAULT and (flags, prot) != (MAP_SHARED, PROT_READ | PROT_WRITE):
            raise ValueError("mmap can't specify both access and flags, prot.")
        if access == ACCESS_DEFAULT:
            is_private = flags & MAP_PRIVATE and fileno != -1
            access = ACCESS_READ if not prot & PROT_WRITE else ACCESS_COPY if is_private else ACCESS_WRITE
        if fileno != -1:
            length = _checked_length(fileno, length, offset)
            os.pread(fileno, 0, 0)
            if access == ACCESS_WRITE:
                _check_writable(fileno)
        if not length or offset % ALLOCATIONGRANULARITY:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self = super().__new__(cls)
        self._offset, self._length, self._access, self._position, self._exports = offset, length, access, 0, 0
        self._memory = bytearray(length) if fileno == -1 else None
        self._file = fileno if fileno == -1 else os.dup(fileno)
        self.closed = False
        if access == ACCESS_COPY:
            self._memory = bytearray(self._get(0, length))
        return self

    def _check_open(self) -> None:
        if self.closed:
            raise ValueError("mmap closed or invalid")

    def _is_shared_file(self) -> bool:
        return self._file != -1 and self._access != ACCESS_COPY

    def _get(self, start: int, stop: int) -> bytes:
        self._check_open()
        if self._memory is not None:
            return bytes(self._memory[start:stop])
        data = b""
        while len(data) < stop - start:
            if not (more := os.pread(self._file, stop - start - len(data), self._offset + start + len(data))):
                raise OSError("the mapped file has shrunk")
            data += more
        return data

    def _put(self, start: int, data: bytes) -> None:
        if not 0 <= start <= len(self) - len(data):
            raise ValueError("data out of range")
        if self._memory is not None:
            self._memory[start : start + len(data)] = data
        while data and self._is_shared_file():
            count = os.pwrite(self._file, data, self._offset + start)
            start, data = start + count, data[count:]

    def _check_writable(self) -> None:
        self._check_open()
        if self._access == ACCESS_READ:
            raise TypeError("mmap can't modify a readonly memory map.")

    def _index(self, index: int) -> int:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError("mmap index out of range")
        return operator.index(index) % len(self)

    def __len__(self) -> int:
        self._check_open()
        return self._length

    def __iter__(self) -> Iterator[bytes]:
        return (self._get(index, index + 1) for index in range(len(self)))

    def __getitem__(self, index: int | slice) -> int | bytes:
        if not isinstance(index, slice):
            return self._get(at := self._index(index), at + 1)[0]
        if not (span := range(len(self))[index]):
            return b""
        return self._get(min(span[0], span[-1]), max(span[0], span[-1]) + 1)[:: span.step]

    def __setitem__(self, index: int | slice, value: int | Buffer) -> None:
        self._check_writable()
        if not isinstance(index, slice):
            index = self._index(index)
            if not isinstance(value, int):
                raise TypeError("mmap item value must be an int")
            return self._put(index, bytes([value]))
        if isinstance(value, int):
            raise TypeError("a bytes-like object is required, not 'int'")
        span, data = range(len(self))[index], bytes(memoryview(value))
        if len(span) != len(data):
            raise IndexError("mmap slice assignment is wrong size")
        if span.step == 1 and data:
            return self._put(span.start, data)
        for at, byte in zip(span, data):
            self._put(at, bytes([byte]))

    def __buffer__(self, flags: int) -> memoryview:
        self._check_open()
        if self._memory is None:
            self._as_exported = self._get(0, len(self))
            self._memory = bytearray(self._as_exported)
        self._exports += 1
        return memoryview(self._memory).toreadonly() if self._access == ACCESS_READ else memoryview(self._memory)

    def __release_buffer__(self, view: memoryview) -> None:
        self._exports -= 1
        if not self._exports and self._is_shared_file():
            self._write_back()
            self._memory, self._as_exported = None, b""

    def _write_back(self) -> None:
        """Writes only the bytes that buffers changed, so that what others wrote to the file meanwhile stays."""
        if self._memory is None or not self._is_shared_file():
            return
        before, now = self._as_exported, bytes(self._memory)
        for start in range(0, len(now), PAGESIZE):
            old, new = before[start : start + PAGESIZE], now[start : start + PAGESIZE]
            if old != new:
                current = os.pread(self._file, len(new), self._offset + start)
                self._put(start, bytes(mine if mine != was else theirs for was, mine, theirs in zip(old, new, current)))
        self._as_exported = bytes(self._memory)

    def read(self, n: int | None = None, /) -> bytes:
        stop = len(self) if n is None or operator.index(n) < 0 else min(len(self), self._position + n)
        data = self._get(self._position, stop)
        self._position += len(data)
        return data

    def read_byte(self) -> int:
        if not (data := self.read(1)):
            raise ValueError("read byte out of range")
        return data[0]

    def readline(self) -> bytes:
        end = self.find(b"\n")
        return self.read(None if end < 0 else end + 1 - self._position)

    def write(self, data: Buffer, /) -> int:
        self._check_writable()
        self._put(self._position, data := bytes(memoryview(data)))
        self._position += len(data)
        return len(data)

    def write_byte(self, byte: int, /) -> None:
        self.write(bytes([byte]))

    def find(self, sub: Buffer, start: int | None = None, end: int | None = None, /) -> int:
        wanted, span = bytes(memoryview(sub)), range(len(self))[self._position if start is None else start : end]
        at, step = span.start, 256
        while at + len(wanted) <= span.stop:
            if (found := self._get(at, min(at + step + len(wanted), span.stop)).find(wanted)) >= 0:
                return at + found
            at, step = at + step, min(2 * step, _SEARCH_STEP)
        return -1

    def rfind(self, sub: Buffer, start: int | None = None, end: int | None = None, /) -> int:
        wanted, span = bytes(memoryview(sub)), range(len(self))[self._position if start is None else start : end]
        for stop in range(span.stop, span.start + len(wanted) - 1, -_SEARCH_STEP):
            at = max(stop - _SEARCH_STEP - len(wanted), span.start)
            if (found := self._get(at, stop).rfind(wanted)) >= 0:
                return at + found
        return -1

    def move(self, dest: int, src: int, count: int, /) -> None:
        self._check_writable()
        if min(dest, src, count) < 0 or max(dest, src) + count > len(self):
            raise ValueError("source, destination, or count out of range")
        self._put(dest, self._get(src, src + count))

    def seek(self, pos: int, whence: int = os.SEEK_SET, /) -> int:
        if whence not in range(3):
            raise ValueError("unknown seek type")
        if not 0 <= (position := operator.index(pos) + (0, self._position, len(self))[whence]) <= len(self):
            raise ValueError("seek out of range")
        self._position = position
        return position

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        self._check_open()
        return self._position

    def size(self) -> int:
        """The size of the file, which may be larger than the part."""
        self._check_open()
        return os.fstat(self._file).st_size

    def resize(self, newsize: int, /) -> None:
        self._check_open()
        if self._exports:
            raise BufferError("mmap can't resize with extant buffers exported.")
        if self._access != ACCESS_WRITE:
            raise TypeError("mmap can't resize a readonly or copy-on-write memory map.")
        if operator.index(newsize) <= 0:
            raise ValueError("new size out of range")
        if self._memory is None:
            os.ftruncate(self._file, self._offset + newsize)
        else:
            self._memory.resize(newsize)
        self._length = newsize

    def flush(self, offset: int = 0, size: int | None = None, /) -> None:
        if not 0 <= offset <= offset + (size or 0) <= len(self):
            raise ValueError("flush values out of range")
        if self._is_shared_file() and self._access == ACCESS_WRITE:
            self._write_back()
            os.fsync(self._file)

    def madvise(self, option: int, start: int = 0, length: int | None = None, /) -> None:
        if not 0 <= start < len(self):
            raise ValueError("madvise start out of bounds")
        if option not in range(MADV_WILLNEED + 1):
            raise OSError(errno.EINVAL, "pyweft supports only advice about the order of access")
        if self._file != -1:
            os.posix_fadvise(self._file, self._offset + start, length or 0, option)

    def close(self) -> None:
        if self.closed:
            return
        if self._exports:
            raise BufferError("cannot close exported pointers exist")
        self.closed, self._memory = True, None
        if self._file != -1:
            os.close(self._file)

    __del__ = close

    def __enter__(self) -> Self:
        self._check_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        name = f"{type(self).__module__}.{type(self).__name__}"
        if self.closed:
            return f"<{name} closed=True>"
        access = ("DEFAULT", "READ", "WRITE", "COPY")[self._access]
        place = f"length={self._length}, pos={self._position}, offset={self._offset}"
        return f"<{name} closed=False, access=ACCESS_{access}, {place}>"

    def __reduce__(self) -> str:
        raise TypeError("cannot pickle 'mmap.mmap' object")


def _checked_length(fileno: int, length: int, offset: int) -> int:
    status = os.fstat(fileno)
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.ENODEV, "pyweft can map only regular files")
    if not length and not status.st_size:
        raise ValueError("cannot mmap an empty file")
    if not length and offset >= status.st_size:
        raise ValueError("mmap offset is greater than file size")
    if offset + length > status.st_size:
        raise ValueError("mmap length is greater than file size")
    return length or status.st_size - offset


def _check_writable(fileno: int) -> None:
    # In a file that is open for appending, every write would go to the end.
    if fcntl.fcntl(fileno, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND) != os.O_RDWR:
        raise OSError(errno.EACCES, "the file must be open for reading and writing, and not for appending")
