# `-m venv` gives an environment whose pip installs from an index over HTTPS, if it trusts the index's certificate.
import pathlib
import ssl
import subprocess
import sys
import tempfile

import _index

CERTIFICATES = pathlib.Path(__file__).parent.parent / "tls/_certificates"


def run(*command):
    return subprocess.run(command, env=_index.ENVIRONMENT, capture_output=True, text=True)


def install(folder, url, authority):
    options = "--no-cache-dir", "--retries", "0", "--index-url", url, "--cert", CERTIFICATES / authority
    return run(f"{folder}/bin/pip", "install", *options, "greeter")


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(CERTIFICATES / "good.pem", CERTIFICATES / "leaf.key")
with tempfile.TemporaryDirectory() as folder, _index.serve(tls=context) as url:
    made = run(sys.executable, "-m", "venv", folder)
    assert made.returncode == 0, made
    refused = install(folder, url, "impostor.pem")
    assert refused.returncode and "CERTIFICATE_VERIFY_FAILED" in refused.stdout + refused.stderr, refused
    installed = install(folder, url, "root.pem")
    assert installed.returncode == 0, installed
    print(run(f"{folder}/bin/greet").stdout.strip())  # prints: hello from pyweft
