"""A time limit ends a wait that nothing else would."""

import contextlib
import threading

import pyweft

balances = [10, 0]


def adjust(account, amount):
    balances[account] += amount


with contextlib.suppress(TimeoutError), pyweft.timeout(5):
    threading.Event().wait()
assert sum(balances) == 10
