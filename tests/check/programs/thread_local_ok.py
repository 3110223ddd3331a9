"""Thread-local data, logging, random numbers and sets of objects all repeat."""

import logging
import random
import threading

from _together import together

own, things = threading.local(), {object() for _ in range(8)}


def work():
    own.number = number = random.randrange(5)
    for _ in range(number + [id(thing) for thing in things].index(min(map(id, things)))):
        assert own.number == number
    logging.warning("drew %d", number)


together(work, work)
