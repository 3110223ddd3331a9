"""A package index on the loopback address, with one small wheel."""

import contextlib
import functools
import http.server
import os
import pathlib
import tempfile
import threading
import zipfile

# The machine's own settings for pip, and its proxies, must play no part.
ENVIRONMENT = {"PATH": os.defpath, "PIP_CONFIG_FILE": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}

WHEEL = {
    "greeter.py": "import sys\ndef main(): print('hello from', sys.implementation.name)\n",
    "greeter-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeter\nVersion: 1.0\n",
    "greeter-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "greeter-1.0.dist-info/entry_points.txt": "[console_scripts]\ngreet = greeter:main\n",
}


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serve(tls=None):
    """Gives the index's URL. With `tls`, a server's `SSLContext`, it is served over HTTPS."""
    with tempfile.TemporaryDirectory() as root:
        (project := pathlib.Path(root, "greeter")).mkdir()
        with zipfile.ZipFile(project / "greeter-1.0-py3-none-any.whl", "w") as wheel:
            for name, text in WHEEL.items():
                wheel.writestr(name, text)
            record = "greeter-1.0.dist-info/RECORD"
            wheel.writestr(record, "".join(f"{name},,\n" for name in [*WHEEL, record]))
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=root)) as server:
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever).start()
            try:
                yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/"
            finally:
                server.shutdown()
