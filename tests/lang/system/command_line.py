# Ways to name a program, and the exit codes.
import os
import pathlib
import signal
import subprocess
import sys
import tempfile


def run(*args, stdin="", **environment):
    done = subprocess.run(
        [sys.executable, "-B", *args], input=stdin, capture_output=True, text=True, env=os.environ | environment
    )
    return done.returncode, done.stdout, done.stderr


assert run("-c", "import sys; print(sys.argv)", "-x", "y") == (0, "['-c', '-x', 'y']\n", "")
assert run("-", stdin="print(__name__)") == (0, "__main__\n", "")
assert run("-qi", stdin="6 * 7\n")[:2] == (0, "42\n")
assert run("-O", "-c", "assert False") == (0, "", "")
assert run("-c", "raise SystemExit(7)") == (7, "", "")
assert run("-c", "exit('why')") == (1, "", "why\n")
assert run("-c", "raise KeyboardInterrupt")[0] == -signal.SIGINT
assert run("-Werror", "-c", "import warnings; warnings.warn('x')")[0] == 1
assert run("--no-such-option")[0] == 2
assert run("no such file.py")[0] == 2
assert run("-c", "print(hash('a'))", PYTHONHASHSEED="3") == run("-c", "print(hash('a'))", PYTHONHASHSEED="3")

with tempfile.TemporaryDirectory() as name:
    folder = pathlib.Path(name, "données")
    folder.mkdir()
    script = folder / "__main__.py"
    for source in (
        b"\xef\xbb\xbfif 1:\r\n\tprint('\xc3\xa9')",
        b"# coding: latin-1\rprint('\xe9')\r",
    ):
        script.write_bytes(source)
        assert run(script) == run(folder) == run("-m", "données", PYTHONPATH=name) == (0, "é\n", "")

assert "|   json.decoder\n" in run("-X", "importtime", "-c", "import json")[2]
assert "cached     | json\n" in run("-X", "importtime=2", "-c", "import json, json")[2]
assert run("-X", "importtime=3")[0] == run("-X", "tlbc=2")[0] == 2
assert run("-d", "-X", "gil=0", "-c", "import sys; print(sys.flags.debug, sys.flags.gil)")[1] == "1 0\n"
assert run("-c", b"'\xff'")[2].startswith("Unable to decode the command")
assert run("-qi", stdin="import os\nos.close(0)\n")[0] == 0
assert "42" in run("-m", "asyncio", stdin="await asyncio.sleep(0, 42)\n")[1]
