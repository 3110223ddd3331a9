"""Interrupts, hooks and changes from another thread all reach a thread that is inside compiled code."""

from _warm import check

check(
    """
import pyweft

def spin(count):
    while count:
        count -= 1

def branch(depth):
    return depth and branch(depth - 1) + branch(depth - 1)

def guarded(log):
    try:
        spin(-1)
    finally:
        spin(100_000)
        log.append("cleaned up")

log = []
for endless in (lambda: spin(-1), lambda: branch(200), lambda: guarded(log), lambda: sum(n & 1 for n in range(10**15))):
    try:
        with pyweft.timeout(0.2):
            endless()
    except TimeoutError:
        log.append("stopped")
print(log)
""",
    "spin",
    "branch",
)
# prints: ['stopped', 'stopped', 'cleaned up', 'stopped', 'stopped']

check(
    """
import sys, threading, time

is_over = False
class Gate:
    is_open = False
    def passes(self):
        return False
def allows():
    return False

def await_global():
    while not is_over: pass
def await_attribute(gate=Gate()):
    while not gate.is_open: pass
def await_method(gate=Gate()):
    while not gate.passes(): pass
def await_code():
    while not allows(): pass
def await_variable():
    is_done = False
    while not is_done: pass
def await_hook():
    while not lines: allows()

lines = []
def profile(frame, event, _):
    if frame.f_code is allows.__code__:
        lines.append((event, frame.f_back.f_code.co_name))
def set_variable():
    frame = sys._current_frames()[thread.ident]
    frame.f_locals["is_done"] = True

for wait, change in [
    (await_global, lambda: globals().update(is_over=True)),
    (await_attribute, lambda: setattr(Gate, "is_open", True)),
    (await_method, lambda: setattr(Gate, "passes", lambda self: True)),
    (await_code, lambda: setattr(allows, "__code__", (lambda: True).__code__)),
    (await_variable, set_variable),
    (await_hook, lambda: threading.setprofile_all_threads(profile)),
]:
    thread = threading.Thread(target=wait)
    thread.start()
    while sys._current_frames()[thread.ident].f_code is not wait.__code__:
        time.sleep(0.01)
    time.sleep(0.2)
    change()
    thread.join()
print({caller for _, caller in lines})
""",
    "await_global",
    "await_attribute",
    "await_method",
    "await_code",
    "await_variable",
    "await_hook",
)
# prints: {'await_hook'}

check(
    """
import threading

class Box:
    def __init__(self, n):
        self.n, self.twice = n, [2 * n]

holder, boxes, table = Box(0), [Box(0)], {0: Box(0)}
holder.inner = latest = Box(0)
wrong = []

def write():
    global latest
    for n in range(30_000):
        holder.inner = Box(n)
        boxes[0] = Box(n)
        table[0] = latest = Box(n)

def read():
    for _ in range(30_000):
        for box in (holder.inner, boxes[0], table[0], latest):
            if box.twice[0] != 2 * box.n:
                wrong.append(box)

threads = [threading.Thread(target=work) for work in (write, read, write, read)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
print(wrong)
""",
    "read",
    "write",
)
# prints: []
