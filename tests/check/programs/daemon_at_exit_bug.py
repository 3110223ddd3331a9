"""Bug: a daemon uses what the main thread tears down last of all."""

import threading

settings = {"level": 1}
threading.Thread(target=lambda: settings["level"], daemon=True).start()
settings.clear()
