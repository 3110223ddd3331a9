"""An alarm belongs to the code that set it, a handler may use the library's locks, and daemon threads leave the exit code."""

import signal
import subprocess
import sys
import threading
import time

import pyweft


class Late(Exception):
    pass


def ring(*_):
    raise Late


def with_own_limit():
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    try:
        threading.Event().wait(60)
    except Late:
        return "gave up"
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


class Closes:
    def __del__(self):
        print(with_own_limit())


signal.signal(signal.SIGALRM, ring)
with pyweft.shield():
    print(with_own_limit())  # prints: gave up
Closes()  # prints: gave up

# An alarm that a shield holds back is not raised once it has been turned off.
signal.setitimer(signal.ITIMER_REAL, 0.2)
with pyweft.shield():
    while signal.getitimer(signal.ITIMER_REAL)[0]:
        time.sleep(0.01)
    time.sleep(0.01)
    signal.setitimer(signal.ITIMER_REAL, 0)
time.sleep(0.01)

# A timer that repeats breaks into endless cleanup, as one that fires once does.
try:
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
    finally:
        while True:
            pass
except Late:
    # The shield holds back a tick that comes now, and turning the timer off then withdraws it.
    with pyweft.shield():
        signal.setitimer(signal.ITIMER_REAL, 0)

flag = threading.Event()
signal.signal(signal.SIGALRM, lambda *_: flag.set())
for _ in range(1000):
    flag.clear()
    signal.setitimer(signal.ITIMER_REAL, 0.0003)
    while not flag.wait(0.00001):
        pass

CHILD = """
import sys, threading, time
def chatter(stream):
    while True: print('x' * 300, file=stream)
class Last:
    def __del__(self): print('last')
sys.modules['kept'] = type(sys)('kept')
sys.modules['kept'].last = Last()
for stream in sys.stdout, sys.stderr: threading.Thread(target=chatter, args=[stream], daemon=True).start()
time.sleep(0.01)
sys.exit(7)
"""
runs = [subprocess.run([sys.executable, "-c", CHILD], capture_output=True) for _ in range(5)]
print({(run.returncode, b"last" in run.stdout) for run in runs})  # prints: {(7, True)}
