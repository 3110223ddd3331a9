"""A shield keeps a cancellation out of a transfer."""

import threading
import time

import pyweft

balances = [10, 0]


def adjust(account, amount):
    balances[account] += amount


def transfer():
    while True:
        with pyweft.shield():
            adjust(0, -1)
            adjust(1, 1)
        time.sleep(1)


thread = threading.Thread(target=transfer)
thread.start()
pyweft.cancel(thread)
thread.join()
assert sum(balances) == 10
