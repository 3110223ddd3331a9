"""Takes another path on each run."""

import os
import threading

steps = []
for bit in f"{int.from_bytes(os.urandom(16)):b}":
    thread = threading.Thread(target=steps.append if bit == "1" else lambda bit: steps.append(bit), args=(bit,))
    thread.start()
    thread.join()
