"""SIGQUIT prints every thread and names a deadlock, and the program runs on."""

import signal
import subprocess
import sys

PROGRAM = """
import os, signal, threading
from _support import Worker, wait_until
first, second, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
def cross(mine, other):
    with mine:
        both.wait()
        other.acquire()
workers = Worker(lambda: cross(first, second)), Worker(lambda: cross(second, first))
wait_until(lambda: all(worker.info().deadlocked for worker in workers))
os.kill(os.getpid(), signal.SIGQUIT)
"""
signal.signal(signal.SIGQUIT, signal.SIG_DFL)  # A shell's background job ignores it.
run = subprocess.run([sys.executable, "-B", "-c", PROGRAM], capture_output=True, text=True, check=True)
stacks, cycle = run.stderr.split("Deadlock:\n")
assert "(MainThread)" in stacks and "in cross" in stacks, stacks
assert "lock 'first', held by" in cycle and "lock 'second', held by" in cycle and cycle.count(":8 ") == 2, cycle
