# A daemon thread that is stopped at exit in the middle of an operation does not keep a finaliser from the container.
import threading, time

items, is_inside = [], []


def endless():
    is_inside.append(True)
    while True:
        pass
    yield


class Last:
    def __del__(self, items=items):
        items.append("used at exit")
        print(items)  # prints: ['used at exit']


threading.Thread(target=items.extend, args=(endless(),), daemon=True).start()
while not is_inside:
    time.sleep(0.001)
last = Last()
