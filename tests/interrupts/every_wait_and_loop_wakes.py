"""An interrupt reaches a thread whatever it is busy with or blocked on."""

import asyncio
import collections
import itertools
import math
import os
import queue
import re
import select
import socket
import subprocess
import threading
import time
from concurrent.futures import Future

from _support import Stop, Worker, spin

import pyweft

HOUR = 3600
held = threading.RLock()
held.acquire()
silent, _ = os.pipe()
_, unread = os.pipe()
near, far = socket.socketpair()
child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
sleeper = Worker(lambda: time.sleep(HOUR))


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


WAITS = {
    "sleep": lambda: time.sleep(HOUR),
    "lock": held.acquire,
    "event": threading.Event().wait,
    "semaphore": threading.Semaphore(0).acquire,
    "barrier": threading.Barrier(2).wait,
    "queue": queue.Queue().get,
    "simple queue": queue.SimpleQueue().get,
    "join": sleeper.join,
    "future": Future().result,
    "pipe read": lambda: os.read(silent, 1),
    "pipe write": lambda: [os.write(unread, bytes(1 << 20)) for _ in itertools.count()],
    "buffered read": open(silent, closefd=False).readline,
    "select": lambda: select.select([silent], [], []),
    "socket": lambda: near.recv(1),
    "child": child.wait,
    "asyncio": lambda: asyncio.run(asyncio.sleep(HOUR)),
}
LOOPS = {
    "loop": spin,
    "recursion": lambda: fibonacci(90),
    "search": lambda: -1 in itertools.count(),
    "drain": lambda: collections.deque(itertools.repeat(0), maxlen=0),
    "power": lambda: pow(7, 10**9),
    "factorial": lambda: math.factorial(10**8),
    "regex": lambda: re.match(r"(x+x+)+y", "x" * 64),
}

for name, work in (WAITS | LOOPS).items():
    worker = Worker(work)
    worker.blocked() if name in WAITS else time.sleep(0.02)
    assert pyweft.interrupt(worker, Stop)
    assert isinstance(worker.outcome(), Stop), (name, worker.raised)
    assert not pyweft.interrupt(worker, Stop)
child.communicate()
