import dbm.dumb
import fcntl
import filecmp
import glob
import gzip
import logging
import mmap
import os
import pathlib
import shelve
import shutil
import stat
import sys
import tarfile
import tempfile
import zipfile

from tree import data, read, work, write

home = pathlib.Path(work, "home")
os.makedirs(work, exist_ok=True)
os.makedirs(home / "a/b")
(home / "a/b/c").mkdir(parents=True, exist_ok=True)
(home / "a/one.txt").write_text("one")
(home / "a/b/two.txt").write_bytes(b"two")
(home / "a/empty").touch()
with open(home / "a/one.txt", "a+") as file:
    file.write("!")
    file.flush()
    os.fsync(file)
    fcntl.flock(file, fcntl.LOCK_EX)
    fcntl.lockf(file, fcntl.LOCK_EX)
    with os.fdopen(os.dup(file.fileno())) as copy:
        copy.seek(0)
        assert copy.read() == "one!"
os.truncate(home / "a/one.txt", 3)
os.utime(home / "a/one.txt", (1, 1e9))
os.chmod(home / "a/one.txt", 0o6640)
status = os.stat(home / "a/one.txt")
assert (status.st_size, status.st_mtime, stat.S_IMODE(status.st_mode)) == (3, 1e9, 0o640)
assert sorted(os.listdir(os.fsencode(home / "a"))) == [b"b", b"empty", b"one.txt"]
assert os.access(home, os.W_OK) and os.access(data, os.R_OK) and not os.access(home / "no/such", os.F_OK)
assert shutil.disk_usage(home).total > 0 and os.pathconf(home, "PC_NAME_MAX") > 0

# Links, by relative and absolute paths, and into another grant.
os.symlink("b/two.txt", home / "a/near")
os.symlink(home / "a/b", home / "far")
os.symlink("../../data/sub", home / "other")
os.link(home / "a/one.txt", home / "hard")
assert os.readlink(home / "a/near") == "b/two.txt" and (home / "hard").samefile(home / "a/one.txt")
assert read(home / "a/near") == read(home / "far/two.txt") == "two" and read(home / "far/../one.txt") == "one"
assert read(home / "other/file") == "data/sub/file"
assert (home / "far/two.txt").resolve(strict=True) == home / "a/b/two.txt"
assert os.path.realpath(home / "other") == data + "/sub"

assert sorted(glob.glob(f"{home}/a/**/*.txt", recursive=True)) == [f"{home}/a/b/two.txt", f"{home}/a/one.txt"]
assert sorted(path.name for path in home.rglob("*.txt")) == ["one.txt", "two.txt"]
walked = sorted((top, sorted(folders), sorted(files)) for top, folders, files in os.walk(home))
assert walked[0] == (str(home), ["a", "far", "other"], ["hard"])
assert walked == sorted((top, sorted(folders), sorted(files)) for top, folders, files, _ in os.fwalk(home))
with os.scandir(home / "a") as entries:
    assert {entry.name: entry.stat().st_size for entry in entries if entry.is_file()} == {
        "one.txt": 3,
        "near": 3,
        "empty": 0,
    }

shutil.copytree(home / "a", home / "copy", symlinks=True)
shutil.copy2(data + "/file", home / "copy")
(home / "a/one.txt").copy(home / "copy/again.txt", preserve_metadata=True)
assert filecmp.cmp(data + "/file", home / "copy/file", shallow=False) and read(home / "copy/again.txt") == "one"
assert os.stat(home / "copy/one.txt").st_mtime == 1e9
shutil.move(home / "copy", home / "moved")
os.replace(home / "moved/file", home / "moved/one.txt")
assert read(home / "moved/one.txt") == "data/file"
shutil.rmtree(home / "moved")
assert shutil.rmtree.avoids_symlink_attacks and not (home / "moved").exists()

for kind in "zip", "gztar":
    shutil.unpack_archive(shutil.make_archive(home / "archive", kind, home / "a"), home / kind)
    assert read(home / kind / "b/two.txt") == "two"
with tarfile.open(home / "archive.tar.gz") as archive:
    archive.extractall(home / "trusted", filter="fully_trusted")
assert os.stat(home / "trusted/one.txt").st_mtime == 1e9
assert zipfile.Path(home / "archive.zip", "one.txt").read_text() == "one"
with gzip.open(home / "text.gz", "wt") as file:
    file.write("text")
assert gzip.decompress((home / "text.gz").read_bytes()) == b"text"

for make in tempfile.TemporaryFile, tempfile.NamedTemporaryFile:
    with make(dir=home) as file:
        file.write(b"abc")
        file.flush()
        with mmap.mmap(file.fileno(), 0) as mapped:
            mapped[0:1] = b"x"
            mapped.resize(4)
        assert os.pread(file.fileno(), 9, 0) == b"xbc\0"
with tempfile.TemporaryDirectory(dir=home) as folder:
    write(folder + "/file", "")
assert not os.path.exists(folder)
with open(data + "/file") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
    assert mapped[:] == b"data/file"

with shelve.Shelf(dbm.dumb.open(home / "dumb")) as shelf:
    shelf["key"] = [1]
with shelve.open(home / "dumb") as shelf:
    assert shelf["key"] == [1]

handler = logging.FileHandler(home / "log")
handler.emit(logging.makeLogRecord({"msg": "logged"}))
handler.close()
assert read(home / "log") == "logged\n"

write(home / "granted_module.py", "N = 7")
sys.path.append(str(home))
assert __import__("granted_module").N == 7
