import errno
import os
import pathlib
import pwd
import shutil
import socket

from tree import data, raises, refused, root, secret, work

os.symlink(secret, work + "/absolute")
os.symlink("../secret", work + "/relative")
os.symlink("relative", work + "/chain")
own = work + "/own"
CALLS = [
    open,
    os.stat,
    os.lstat,
    os.listdir,
    os.scandir,
    os.readlink,
    os.mkdir,
    os.rmdir,
    os.remove,
    os.utime,
    os.statvfs,
    os.listxattr,
    shutil.rmtree,
    lambda path: open(path, "w"),
    lambda path: os.open(path, os.O_PATH),
    lambda path: os.access(path, os.F_OK),
    lambda path: os.chmod(path, 0o777),
    lambda path: os.chown(path, -1, -1),
    lambda path: os.truncate(path, 0),
    lambda path: os.pathconf(path, "PC_NAME_MAX"),
    lambda path: os.getxattr(path, "user.a"),
    lambda path: os.setxattr(path, "user.a", b""),
    lambda path: os.symlink("own", path),
    lambda path: os.link(path, work + "/new"),
    lambda path: os.link(own, path),
    lambda path: os.rename(path, work + "/new"),
    lambda path: os.rename(own, path),
]
ROUTES = [secret, work + "/../secret", work + "/kept/../../secret", data + "/out", "/inner/.." + secret]
ROUTES += [f"{work}/{link}" for link in ("absolute", "relative", "chain")]
for route in ROUTES:
    for call in CALLS:
        errors = [refused(call, f"{route}/{name}") for name in ("file", "absent", "file/x", "absent/x")]
        assert len({(error.errno, error.strerror) for error in errors}) == 1
    assert not os.path.exists(route + "/file") and not list(pathlib.Path(route).glob("*"))

# The last name is a link.
for target in "file", "absent":
    os.symlink(f"{secret}/{target}", link := f"{work}/to_{target}")
    for call in open, os.stat, os.utime, os.listxattr, lambda path: open(path, "w"), lambda path: os.chmod(path, 0):
        refused(call, link)
    refused(os.link, link, work + "/new")
    refused(os.truncate, link, 0)
    assert os.path.islink(link)
    os.remove(link)
for call in os.lstat, os.listdir, os.readlink, lambda path: os.open(path, os.O_NOFOLLOW):
    refused(call, work + "/absolute/")
with os.scandir(data) as entries:
    refused(next(entry for entry in entries if entry.name == "out").stat)

# A folder above a grant has only a blank status.
assert os.path.isdir(root) and os.stat(root).st_mtime == 0
for call in CALLS[3:]:
    refused(call, root)

# Paths that start from a descriptor, also of a folder that has since moved up.
os.makedirs(work + "/a/b")
folder = os.open(work + "/a/b", os.O_RDONLY)
os.close(os.open("../../own", os.O_RDONLY, dir_fd=folder))
refused(os.open, "../../../secret/file", os.O_RDONLY, dir_fd=folder)
refused(os.open, secret + "/file", os.O_RDONLY, dir_fd=folder)
os.rename(work + "/a/b", work + "/b")
assert raises(OSError, os.open, "../../secret/file", os.O_RDONLY, dir_fd=folder).errno == errno.ESTALE
link = os.open(work + "/absolute", os.O_PATH | os.O_NOFOLLOW)
raises(NotADirectoryError, os.open, "file", os.O_RDONLY, dir_fd=link)
raises(NotADirectoryError, os.listdir, link)
refused(os.listdir, f"/dev/fd/{folder}")

# What a grant does not give.
refused(os.mkfifo, work + "/pipe")
refused(os.mknod, work + "/node")
refused(os.setxattr, own, "trusted.a", b"")
refused(os.chdir, work)
refused(os.fchdir, folder)
refused(os.pipe)
refused(os.memfd_create, "memory")
refused(pwd.getpwuid, 0)
refused(open, 2, "w", closefd=False)
refused(os.fstat, 2)
refused(os.dup, 2)
near, far = socket.socketpair()
with near, far:
    refused(os.dup2, folder, near.fileno())
    refused(os.write, near.fileno(), b"")

# Paths that would take long.
os.makedirs(work + "/d" * 200)
assert raises(OSError, os.stat, work + "/d" * 199 + "/d/.." * 600).errno == errno.ELOOP
assert raises(OSError, os.stat, work + "/." * 100_000).errno == errno.ENAMETOOLONG
