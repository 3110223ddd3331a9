"""Bug: a sleep stands in for a join."""

import threading
import time

results, began = [], time.monotonic()
thread = threading.Thread(target=results.append, args=(1,))
thread.start()
time.sleep(3600)
assert results and time.monotonic() - began >= 3600
