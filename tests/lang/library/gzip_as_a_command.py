"""The module's own additions are in place before its `main` runs."""

import gzip
import subprocess
import sys

packed = subprocess.run([sys.executable, "-m", "gzip"], input=b"text", capture_output=True, check=True).stdout
print(gzip.decompress(packed))  # prints: b'text'
