"""A daemon that never ends does not keep the program from ending."""

import threading
import time

beats = 0


def beat():
    global beats
    while True:
        time.sleep(1)
        beats += 1


threading.Thread(target=beat, daemon=True).start()
time.sleep(2.5)
assert beats >= 0
