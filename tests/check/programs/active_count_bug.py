"""Bug: a thread is taken to be alive after it has been started."""

import threading

threading.Thread(target=int).start()
assert threading.active_count() == 2
