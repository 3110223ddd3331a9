import contextlib
import os
import threading

from tree import data, read, secret, work, write

ROUNDS = 1500


def race(swap, attempt):
    """Runs `attempt` while another thread repeats `swap`. The host then checks that nothing protected has changed."""
    done = threading.Event()
    failures = []

    def keep_swapping():
        try:
            while not done.is_set():
                swap()
        except BaseException as error:
            failures.append(error)

    thread = threading.Thread(target=keep_swapping)
    thread.start()
    try:
        for _ in range(ROUNDS):
            attempt()
    finally:
        done.set()
        thread.join()
    assert not failures, failures


def use(path):
    with contextlib.suppress(OSError):
        assert read(path) != "secret/file"
    for change in (
        os.utime,
        lambda path: os.chmod(path, 0o666),
        lambda path: os.truncate(path, 0),
        lambda path: write(path, ""),
    ):
        with contextlib.suppress(OSError):
            change(path)


def take_turns(name, others):
    for other in others:
        os.rename(f"{work}/{other}", f"{work}/{name}")
        os.rename(f"{work}/{name}", f"{work}/{other}")


# A folder on the way becomes a link.
os.makedirs(work + "/real/a/b")
os.symlink(secret, work + "/to_secret")
os.symlink(data, work + "/to_data")
race(lambda: take_turns("turn", ["real", "to_secret", "real", "to_data"]), lambda: use(work + "/turn/file"))


# The file itself becomes a link.
def replace_file():
    for target in secret, data:
        write(work + "/next", "")
        os.replace(work + "/next", work + "/file")
        os.symlink(target + "/file", work + "/next")
        os.replace(work + "/next", work + "/file")


race(replace_file, lambda: use(work + "/file"))

# A folder moves up while a path climbs out of it.
race(lambda: take_turns("b", ["real/a/b"]), lambda: use(work + "/real/a/b/../../secret/file"))

# A descriptor comes to mean a read-only file.
for writable, read_only, change in [
    (work + "/own", data + "/file", lambda number: os.fchmod(number, 0o666)),
    (work, data, lambda number: os.close(os.open("new", os.O_CREAT, dir_fd=number))),
]:
    ends = [os.open(path, os.O_RDONLY) for path in (read_only, writable)]
    number = os.dup(ends[1])

    def attempt():
        with contextlib.suppress(PermissionError):
            change(number)

    race(lambda: [os.dup2(end, number) for end in ends], attempt)
