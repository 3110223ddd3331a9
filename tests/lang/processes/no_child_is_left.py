# An interrupt or a timeout leaves no child behind, and nor does a parent that is killed.
import concurrent.futures
import contextlib
import multiprocessing.managers
import os
import signal
import subprocess
import sys
import threading
import time

import pyweft


def stay(ready):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    ready.send(None)
    time.sleep(600)


@contextlib.contextmanager
def interrupted_when_ready():
    """Gives a pipe, and expects the block to end by the interrupt that a message on that pipe sets off."""
    (ours, theirs), main = multiprocessing.Pipe(), threading.current_thread()
    threading.Thread(target=lambda: (ours.recv(), pyweft.interrupt(main, LookupError()))).start()
    with contextlib.suppress(LookupError):
        yield theirs
        raise AssertionError("the block was not interrupted")
    assert multiprocessing.active_children() == []


def stop_blocks():
    with interrupted_when_ready() as ready, multiprocessing.Pool(1) as pool:
        pool.apply(stay, [ready])
    with interrupted_when_ready() as ready, concurrent.futures.ProcessPoolExecutor(1) as executor:
        (job := executor.submit(stay, ready)).result()
    assert isinstance(job.exception(), concurrent.futures.BrokenExecutor)
    with interrupted_when_ready() as ready, concurrent.futures.ProcessPoolExecutor(1) as executor:
        executor.submit(stay, ready)
    with interrupted_when_ready() as ready:
        multiprocessing.managers.SyncManager().start(stay, [ready])

    # The argument is too large for the pipe, so the timeout comes while the child starts.
    with contextlib.suppress(TimeoutError), pyweft.timeout(0.01):
        multiprocessing.Process(target=time.sleep, args=[600], name="x" * 1_000_000).start()
    assert multiprocessing.active_children() == []


def time_out():
    multiprocessing.Process(target=time.sleep, args=[600]).start()
    (executor := concurrent.futures.ProcessPoolExecutor(1)).submit(time.sleep, 600)
    unread = multiprocessing.Queue()
    unread.put(bytes(1 << 20))
    with pyweft.timeout(0.01):
        executor.submit(abs, 1).result()


def be_killed():
    pool, executor = multiprocessing.Pool(1), concurrent.futures.ProcessPoolExecutor(1)
    with multiprocessing.Manager():
        assert pool.apply(abs, [1]) == executor.submit(abs, 1).result()
        pool.apply_async(time.sleep, [600])
        time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    if sys.argv[1:]:
        globals()[sys.argv[1]]()
    stop_blocks()
    # Each child has the program's output open, so that ends only when they all have.
    for way, code in ("time_out", 1), ("be_killed", -signal.SIGKILL):
        ended = subprocess.run([sys.executable, __file__, way], capture_output=True, timeout=100)
        assert ended.returncode == code and (code != 1 or b"TimeoutError" in ended.stderr), ended
