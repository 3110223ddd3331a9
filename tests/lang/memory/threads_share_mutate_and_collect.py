"""Every object that several threads pass around is finalised exactly once."""

import gc
import sys
import threading
import weakref

made, finalised = [], []


class Token:
    def __init__(self, number):
        made.append(number)
        self.number, self.text, self.items = number, str(number), [number]
        if number % 3 == 0:
            self.me = self

    def __del__(self):
        finalised.append(self.number)


class Box:
    token = None


def failing(token):
    yield token
    raise ValueError(token)


def work(first):
    for number in range(first, first + 1500):
        token = Token(number)
        slots[number % 7] = table[number % 11] = box.token = token
        weak[number % 5] = weakref.ref(token)
        for seen in (slots[number % 5], table.get(number % 13), box.token, weak[number % 3]()):
            assert seen is None or (seen.text, seen.items) == (str(seen.number), [seen.number])
        try:
            list(failing(token))
        except ValueError as error:
            errors[0] = error
        assert errors[0].__traceback__.tb_next.tb_frame.f_locals["token"].items
        if number % 500 == 0:
            gc.collect()
            assert len(sys._current_frames()) > 1
        if number % 100 == 0:
            table.clear()
            Box.version = number
    finished.append(first)


slots, table, box, weak, errors, finished = [None] * 7, {}, Box(), [lambda: None] * 5, [None], []
threads = [threading.Thread(target=work, args=(first,)) for first in range(0, 6000, 1500)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
del slots, table, box, errors
gc.collect()
print(len(finished), sorted(finalised) == sorted(made) == list(range(6000)))  # prints: 4 True
