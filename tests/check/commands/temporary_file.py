"""Every run uses up a file that was made before the first thread."""

import os
import sys
import threading

open(sys.argv[1], "x").close()
order = []
threads = [threading.Thread(target=order.append, args=(number,)) for number in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
os.remove(sys.argv[1])
