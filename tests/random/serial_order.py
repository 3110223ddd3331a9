"""Runs the stress test of shared containers, with delays at the steps of the protocols."""

import os
import subprocess
import sys

for seed in ("1", "2"):
    subprocess.run([sys.executable, "_serial_order.py", seed, "1000"], env=os.environ | {"PYWEFT_JITTER": seed}, check=True)
# prints: 1000 rounds are explained
# prints: 1000 rounds are explained
