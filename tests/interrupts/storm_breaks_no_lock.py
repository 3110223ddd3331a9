"""Interrupts at random moments leave the library's locks and queues whole, and none is swallowed."""

import _imp
import contextlib
import queue
import random
import sys
import threading
import time
import weakref
from concurrent.futures import Future

from _support import Stop, Worker, delivery_point

import pyweft

ROUNDS = 40


def is_free(lock):
    if taken := lock.acquire(False):
        lock.release()
    return taken


def entering(manager):
    def step():
        with manager:
            delivery_point()

    return step, lambda: is_free(manager)


def condition_wait():
    condition = threading.Condition()

    def step():
        with condition:
            condition.wait(1e-5)

    return step, lambda: is_free(condition) and not condition._waiters


def queue_round_trip():
    jobs = queue.Queue()
    steps = lambda: (jobs.put(0), jobs.get(), jobs.task_done())  # noqa: E731
    return steps, lambda: is_free(jobs.mutex) and jobs.qsize() <= jobs.unfinished_tasks


def future_callbacks():
    latest = [(Future(), [])]

    def step():
        future, called = Future(), []
        future.add_done_callback(called.append)
        latest[0] = future, called
        future.set_result(0)

    return step, lambda: latest[0][0].done() == bool(latest[0][1])


def exit_stack():
    lock = threading.Lock()

    def step():
        with contextlib.ExitStack() as stack:
            stack.enter_context(lock)

    return step, lambda: is_free(lock)


def importing():
    def step():
        sys.modules.pop("keyword", None)
        __import__("keyword")

    return step, lambda: not _imp.lock_held() and Worker(step).outcome() is None


def finalisers():
    class Mortal:
        def __del__(self):
            delivery_point()

    members = weakref.WeakSet()
    return lambda: members.add(Mortal()), lambda: True


def repeat(step):
    while True:
        step()


locks = threading.Lock, threading.RLock, threading.Condition, threading.BoundedSemaphore
scenarios = [lambda kind=kind: entering(kind()) for kind in locks]
for scenario in [*scenarios, condition_wait, queue_round_trip, future_callbacks, exit_stack, importing, finalisers]:
    for _ in range(ROUNDS):
        step, is_whole = scenario()
        worker = Worker(lambda step=step: repeat(step))
        time.sleep(random.random() * 3e-4)
        pyweft.interrupt(worker, Stop)
        assert isinstance(worker.outcome(), Stop), (scenario, worker.raised)
        assert is_whole(), scenario
