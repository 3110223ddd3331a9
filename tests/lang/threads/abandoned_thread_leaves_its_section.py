# A daemon thread that is stopped at exit in the middle of an operation does not keep a finaliser from the container.
import sys, threading, time, types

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
# The daemon thread keeps this module's globals alive, so the object goes in another module.
sys.modules["holder"] = types.ModuleType("holder")
sys.modules["holder"].last = Last()
