"""Runs a script while a second thread is alive and idle: idle_thread.py SCRIPT."""

import runpy
import sys
import threading

threading.Thread(target=threading.Event().wait, daemon=True).start()
runpy.run_path(sys.argv.pop(), run_name="__main__")
