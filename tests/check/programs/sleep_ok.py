"""An hour's sleep takes no time, and the clock shows it."""

import threading
import time

results, began = [], time.monotonic()
thread = threading.Thread(target=results.append, args=(1,))
thread.start()
time.sleep(3600)
thread.join()
assert results and time.monotonic() - began >= 3600
