"""Bug: a cancellation splits a transfer."""

import contextlib
import threading
import time

import pyweft

balances = [10, 0]


def adjust(account, amount):
    balances[account] += amount


def transfer():
    while True:
        with contextlib.nullcontext():
            adjust(0, -1)
            adjust(1, 1)
        time.sleep(1)


thread = threading.Thread(target=transfer)
thread.start()
pyweft.cancel(thread)
thread.join()
assert sum(balances) == 10
