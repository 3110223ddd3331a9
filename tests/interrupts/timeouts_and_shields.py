"""Timeouts nest, end with their scope, and are put aside at a yield, as shields are."""

import time

from _support import Stop, Worker, delivery_point, post, spin

import pyweft


def outcome(work):
    try:
        work()
    except BaseException as error:
        return f"{type(error).__name__}: {error}"
    return "finished"


def nested(outer, inner):
    with pyweft.timeout(outer):
        try:
            with pyweft.timeout(inner):
                spin()
        except Exception:
            pass


print(outcome(lambda: nested(3600, 0.01)))  # prints: finished
print(outcome(lambda: nested(0.01, 3600)))  # prints: TimeoutError: timed out after 0.01 seconds
print(type(Worker(lambda: nested(0.01, 3600)).outcome()).__name__)  # prints: TimeoutError

for _ in range(1000):
    with pyweft.timeout(0):
        pass
    delivery_point()


def inside_shield():
    with pyweft.shield(), pyweft.timeout(0.01):
        time.sleep(3600)


def around_shield():
    with pyweft.timeout(0), pyweft.shield():
        time.sleep(0.01)


print(outcome(inside_shield))  # prints: TimeoutError: timed out after 0.01 seconds
print(outcome(around_shield))  # prints: finished


def suspended_in(scope):
    with scope:
        yield
        delivery_point()


late = suspended_in(pyweft.timeout(0.05))
next(late)
time.sleep(0.1)
print(outcome(lambda: next(late)))  # prints: TimeoutError: timed out after 0.05 seconds

guarded = suspended_in(pyweft.shield())
next(guarded)
print(outcome(lambda: (post(Stop("outside")), delivery_point())))  # prints: Stop: outside
guarded.close()

print(outcome(lambda: pyweft.timeout(-1)))  # prints: ValueError: timeout value must be a non-negative number
print(outcome(lambda: pyweft.interrupt(1, "no")))  # prints: TypeError: exceptions must derive from BaseException
