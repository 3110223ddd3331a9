"""Bug: a time limit splits a transfer."""

import contextlib
import threading

import pyweft

balances = [10, 0]


def adjust(account, amount):
    balances[account] += amount


with contextlib.suppress(TimeoutError), pyweft.timeout(5):
    adjust(0, -1)
    adjust(1, 1)
    threading.Event().wait()
assert sum(balances) == 10
