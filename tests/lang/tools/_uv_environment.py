"""uv makes an environment for pyweft, and pip installs into it. Run this with the path of `uv` as its argument."""

import subprocess
import sys
import tempfile

import _index

with tempfile.TemporaryDirectory() as folder, _index.serve() as url:
    for command in (
        [sys.argv[1], "venv", "--no-config", "--no-cache", "--offline", "--python", sys.executable, folder],
        [f"{folder}/bin/python", "-m", "ensurepip"],
        [f"{folder}/bin/python", "-m", "pip", "install", "--no-cache-dir", "--index-url", url, "greeter"],
    ):
        subprocess.run(command, env=_index.ENVIRONMENT, check=True)
    assert subprocess.check_output([f"{folder}/bin/greet"]) == b"hello from pyweft\n"
