"""Cancellation cannot be caught for good, and cleanup holds interrupts back only for the grace period."""

import asyncio
import sys
import time

from _support import Stop, Worker, delivery_point, post, spin, wait_until

import pyweft

log = []


def stubborn():
    try:
        while True:
            try:
                log.append("started")
                spin()
            except BaseException:
                pass
    finally:
        time.sleep(0.01)
        log.append("cleaned up")


worker = Worker(stubborn)
wait_until(lambda: log)
pyweft.cancel(worker)
print(type(worker.outcome()).__name__, log[-1])  # prints: Cancelled cleaned up


def shielded():
    with pyweft.shield():
        time.sleep(3600)


worker = Worker(shielded).blocked()
pyweft.interrupt(worker, Stop)
worker.join(0.4)
print(worker.is_alive())  # prints: True
pyweft.cancel(worker)
print(type(worker.outcome()).__name__)  # prints: Cancelled

# Interrupts queue in order, and each becomes the context of the next.
try:
    try:
        with pyweft.shield():
            post(Stop(1))
            post(Stop(2))
        delivery_point()
    except Stop:
        delivery_point()
except Stop as stop:
    print(stop.__context__, stop)  # prints: 1 2


class Stuck:
    def __del__(self):
        post()
        spin()


sys.unraisablehook = lambda report: print("swallowed")
try:
    Stuck()
    delivery_point()
except Stop:
    print("the finaliser passed it on")  # prints: the finaliser passed it on


async def busy_loop(start):
    start(asyncio.get_running_loop())
    await asyncio.sleep(3600)


def interrupted():
    post(ValueError)
    delivery_point()


async def interrupted_task():
    interrupted()


for start in lambda loop: loop.call_soon(interrupted), lambda loop: log.append(loop.create_task(interrupted_task())):
    assert isinstance(Worker(lambda start=start: asyncio.run(busy_loop(start))).outcome(), ValueError)
log.pop().exception()
