"""Bug: a thread whose target is a native function walks a set while it grows."""

import threading

seen = {1, 2, 3}
thread = threading.Thread(target=min, args=[seen])
thread.start()
seen.add(4)
