"""Runs a script while a second thread is alive and idle: idle_thread.py SCRIPT [ARGUMENT...]."""

import runpy
import sys
import threading

threading.Thread(target=threading.Event().wait, daemon=True).start()
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
