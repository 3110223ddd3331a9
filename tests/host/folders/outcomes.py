# What each call does with each odd path, for comparing a grant with the system.
import errno
import os
import shutil
import stat

PATHS = (
    """file file/ file/. file/.. file/x dir dir/ dir/. dir/.. dir//sub/ dir/sub/../../file new new/ new/x new/..
    to_file to_file/ to_dir to_dir/ to_dir/. to_dir/../sub to_new to_new/ loop loop/x absolute/sub""".split()
    + ["n" * 300]
)


def opening(flags):
    return lambda path: os.close(os.open(path, flags))


def beside(path, name):
    return path[: path.index("/case/")] + "/case/" + name


CALLS = {
    "stat": lambda path: stat.S_IFMT(os.stat(path).st_mode),
    "lstat": lambda path: stat.S_IFMT(os.lstat(path).st_mode),
    "access": lambda path: os.access(path, os.W_OK),
    "listdir": lambda path: sorted(os.listdir(path)),
    "readlink": os.readlink,
    "read": opening(os.O_RDONLY),
    "nofollow": opening(os.O_RDONLY | os.O_NOFOLLOW),
    "create": opening(os.O_WRONLY | os.O_CREAT),
    "exclusive": opening(os.O_WRONLY | os.O_CREAT | os.O_EXCL),
    "truncate": lambda path: os.truncate(path, 1),
    "chmod": lambda path: os.chmod(path, 0o700),
    "listxattr": os.listxattr,
    "mkdir": os.mkdir,
    "rmdir": os.rmdir,
    "unlink": os.unlink,
    "symlink": lambda path: os.symlink("file", path),
    "link from": lambda path: os.link(path, beside(path, "other")),
    "link to": lambda path: os.link(beside(path, "file"), path),
    "rename from": lambda path: os.rename(path, beside(path, "other")),
    "rename file to": lambda path: os.rename(beside(path, "file"), path),
    "rename folder to": lambda path: os.rename(beside(path, "dir/sub"), path),
}


def contents(top):
    paths = (f"{folder}/{name}" for folder, folders, files in os.walk(top) for name in folders + files)
    return sorted((path.removeprefix(top), (status := os.lstat(path)).st_mode, status.st_nlink) for path in paths)


def outcome(top, call, path):
    os.makedirs(top + "/dir/sub")
    open(top + "/file", "w").close()
    links = {"to_file": "file", "to_dir": "dir/sub", "to_new": "new", "loop": "loop", "absolute": top + "/dir"}
    for name, target in links.items():
        os.symlink(target, f"{top}/{name}")
    before = contents(top)
    try:
        result = repr(call(f"{top}/{path}"))
    except OSError as error:
        # Systems differ in which error a path that ends in a slash or a dot gets.
        result = "failed" if path.endswith(("/", ".")) else errno.errorcode[error.errno]
    changes = sorted(set(before) ^ set(contents(top)))
    shutil.rmtree(top)
    return result, changes


def f(work):
    return [f"{name} {path}: {outcome(work + '/case', call, path)}" for name, call in CALLS.items() for path in PATHS]
