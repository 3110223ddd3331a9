"""Bug: a timer can fire before it is cancelled."""

import threading

fired = []
timer = threading.Timer(60, lambda: fired.append(1))
timer.start()
timer.cancel()
timer.join()
assert not fired
