"""A wait for a child process gives it real time to end."""

import subprocess

assert subprocess.run(["sleep", "0.05"], timeout=60).returncode == 0
