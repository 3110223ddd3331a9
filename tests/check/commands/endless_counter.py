"""A daemon counts for ever, in a loop that is not waiting for anything."""

import threading


def count():
    number = 0
    while number >= 0:
        number += 1


threading.Thread(target=count, daemon=True).start()
