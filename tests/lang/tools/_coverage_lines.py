"""`coverage run -m pytest` finds the lines and branches that it does on CPython. Both packages must be importable."""

import json
import pathlib
import subprocess
import sys
import tempfile

SOURCE = """\
import asyncio, contextlib, threading

def sign(number):
    match number:
        case 0:
            return "zero"
        case _ if number > 0:
            return "positive"
    return "negative"

def evens(limit):
    for number in range(limit):
        if number % 2:
            continue
        yield number
    else:
        return

async def guarded():
    try:
        await asyncio.sleep(0)
    except ValueError:
        return "never"
    finally:
        with contextlib.suppress(KeyError):
            {}["absent"]

if False:
    def dead():
        return 1

def test_all():
    thread = threading.Thread(target=sign, args=[0])
    thread.start()
    thread.join()
    assert sign(1) and list(evens(3)) and not asyncio.run(guarded())
"""

with tempfile.TemporaryDirectory() as folder:
    pathlib.Path(folder, "test_sample.py").write_text(SOURCE)
    for words in ["run", "--branch", "--include=test_sample.py", "-m", "pytest", "-q"], ["json", "-q"]:
        subprocess.run([sys.executable, "-B", "-m", "coverage", *words], cwd=folder, check=True)
    found = json.loads(pathlib.Path(folder, "coverage.json").read_text())["files"]["test_sample.py"]

measured = found["summary"]["num_statements"], found["missing_lines"], found["missing_branches"]
assert measured == (27, [9, 22, 23], [[7, 9]]), measured
