"""An account that is safe only by one of its methods."""

import threading


class Account:
    def __init__(self):
        self.balance, self.lock = 0, threading.Lock()

    def deposit(self):
        self.balance += 1

    def deposit_safely(self):
        with self.lock:
            self.deposit()


def together(*targets):
    threads = [threading.Thread(target=target) for target in targets]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(timeout=10)


def note(event):
    """Lets a test count how often something has happened, in all processes."""
    import os

    if log := os.environ.get("EVENT_LOG"):
        with open(log, "a") as file:
            print(event, file=file)
