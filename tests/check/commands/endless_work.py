"""One thread computes for ever, while another waits for it."""

import threading


def compute():
    for number in range(10**15):
        number += 1


thread = threading.Thread(target=compute)
thread.start()
thread.join()
