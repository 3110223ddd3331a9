"""For `-m unittest`: one test has a race, and the other does not."""

import threading
import unittest
from contextlib import nullcontext


class CounterTest(unittest.TestCase):
    def count_under(self, lock):
        self.total = 0

        def add():
            with lock:
                self.total += 1

        threads = [threading.Thread(target=add) for _ in range(2)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(self.total, 2)

    def test_unlocked(self):
        self.count_under(nullcontext())

    def test_locked(self):
        self.count_under(threading.Lock())
