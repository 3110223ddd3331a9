# Files by name and by descriptor.
import os
import tempfile

with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "caf\udce9")
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    assert not os.get_inheritable(descriptor)
    assert os.write(descriptor, b"hello") == 5
    assert os.pread(descriptor, 10, 1) == b"ello"
    os.utime(descriptor, (-1.5, 2))
    assert (os.stat(path).st_atime_ns, os.stat(path)[8]) == (-1_500_000_000, 2)
    os.close(descriptor)

    os.symlink(path, os.path.join(folder, "link"))
    assert sorted(os.listdir(os.fsencode(folder))) == [b"caf\xe9", b"link"]
    with os.scandir(folder) as entries:
        assert sorted((entry.is_file(), entry.is_symlink()) for entry in entries) == [(True, False), (True, True)]

for bad in (-1, -100, 10**6):
    try:
        os.fstat(bad)
    except OSError as error:
        assert error.errno == 9
    else:
        raise AssertionError(bad)

try:
    os.stat("a\0b")
except ValueError as error:
    print(error)  # prints: stat: embedded null character in path
