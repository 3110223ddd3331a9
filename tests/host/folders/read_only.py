import errno
import fcntl
import mmap
import os
import shutil
import socket
import tempfile

from tree import data, raises, read, refused, work, write

os.symlink(data, work + "/to_data")
os.symlink("kept/inner", work + "/to_inner")
own = work + "/own"
for folder in data, "/inner", work + "/kept/inner", work + "/to_data", work + "/to_inner", work + "/../data":
    file, new = folder + "/file", folder + "/new"
    assert read(file).endswith("/file") and not os.access(file, os.W_OK) and not os.access(folder, os.W_OK)
    for mode in "w", "a", "r+", "x":
        refused(open, file, mode)
    for flags in os.O_TRUNC, os.O_CREAT, os.O_WRONLY, os.O_RDWR, os.O_ACCMODE:
        refused(os.open, file, flags)
        refused(os.open, new, flags)
    refused(os.open, folder, os.O_TMPFILE | os.O_RDWR)
    refused(tempfile.mkstemp, dir=folder)
    refused(os.mkdir, new)
    refused(os.remove, file)
    refused(os.symlink, "file", new)
    for move in os.link, os.rename:
        refused(move, file, work + "/new")
        refused(move, own, new)
    refused(os.replace, own, file)

    start = os.open(folder, os.O_RDONLY)
    opened = os.open("file", os.O_RDONLY, dir_fd=start)
    replaced = os.dup2(opened, os.open(own, os.O_RDWR))
    copies = [os.dup(opened), fcntl.fcntl(opened, fcntl.F_DUPFD, 0), replaced]
    for target in file, folder, folder + "/.", start, opened, *copies:
        refused(os.chmod, target, 0o777)
        refused(os.chown, target, -1, -1)
        refused(os.utime, target)
        refused(os.truncate, target, 0)
        refused(os.setxattr, target, "user.a", b"")
        refused(os.removexattr, target, "user.a")
    for number in opened, *copies:
        assert os.pread(number, 4, 0) in (b"data", b"work")
        refused(os.fchmod, number, 0o777)
        refused(os.fchown, number, -1, -1)
        refused(os.ftruncate, number, 0)
        refused(mmap.mmap, number, 0)
        raises(OSError, os.write, number, b"x")
        raises(OSError, os.posix_fallocate, number, 0, 100)
        assert raises(OSError, fcntl.ioctl, number, fcntl.FICLONE, number).errno == errno.EOPNOTSUPP
    refused(os.open, "new", os.O_CREAT, dir_fd=start)
    refused(os.mkdir, "new", dir_fd=start)
    refused(os.unlink, "file", dir_fd=start)
    refused(os.utime, "file", dir_fd=start, follow_symlinks=False)
    refused(os.link, "file", work + "/new", src_dir_fd=start)
    refused(os.rename, "file", work + "/new", src_dir_fd=start)

    # A descriptor that has been through a socket belongs to no grant.
    near, far = socket.socketpair()
    with near, far:
        socket.send_fds(near, [b"x"], [start])
        [received] = socket.recv_fds(far, 1, 1)[1]
    refused(os.fchmod, received, 0o777)
    refused(os.mkdir, "new", dir_fd=received)
    for number in start, opened, *copies:
        os.close(number)

# A grant inside another stays where it is.
os.mkdir(work + "/empty")
for folder in work, work + "/kept", work + "/kept/", work + "/kept/inner":
    refused(os.rename, folder, work + "/moved")
    refused(os.rename, work + "/empty", folder)
    refused(os.rmdir, folder)
refused(shutil.rmtree, work + "/kept")
refused(shutil.rmtree, data)
write(work + "/kept/beside", "")
