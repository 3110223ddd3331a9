import os
import pathlib
import subprocess
import sys
import tempfile


def run(*args, commands=""):
    return subprocess.run([sys.executable, *args], input=commands, capture_output=True, text=True, check=True).stdout


with tempfile.TemporaryDirectory() as folder:
    script = pathlib.Path(folder, "double.py")
    script.write_text("def double(value):\n    return 2 * value\nprint('gives', double(4))\n")
    session = run("-m", "pdb", script, commands="break 2\ncontinue\nvalue = 21\ncontinue\nquit\n")
    print("gives 42" in session)  # prints: True
    print("double.py(2): " in run("-m", "trace", "--trace", script))  # prints: True

    # At a terminal, Tab completes the variable's name.
    terminal, inner = os.openpty()
    code = "import pdb; answer = 'forty'; pdb.Pdb().set_trace()"
    settings = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([sys.executable, "-c", code], stdin=inner, stdout=inner, env=settings):
        os.close(inner)
        os.write(terminal, b"answ\t + '-two'\ncontinue\n")
        shown = b""
        while b"forty-two" not in shown:
            shown += os.read(terminal, 4096)
    print("completed")  # prints: completed
