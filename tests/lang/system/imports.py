# The library shows its source, and a module that several threads import runs once.
import inspect
import json
import pathlib
import pkgutil
import sys
import tempfile
import threading
import traceback

assert inspect.getsource(json.loads).startswith("def loads(")
assert "decoder" in [module.name for module in pkgutil.iter_modules(json.__path__)]

with tempfile.TemporaryDirectory() as folder:
    sys.path.insert(0, folder)
    pathlib.Path(folder, "slow.py").write_text("import time\nprint('ran')\ntime.sleep(0.05)\nready = True")
    pathlib.Path(folder, "broken.py").write_text("1 / 0")
    seen = []
    threads = [threading.Thread(target=lambda: seen.append(__import__("slow").ready)) for _ in range(4)]
    for thread in threads:
        thread.start()  # prints: ran
    for thread in threads:
        thread.join()
    assert seen == [True] * 4
    try:
        import broken  # noqa: F401
    except ZeroDivisionError as error:
        print([entry.line for entry in traceback.extract_tb(error.__traceback__)][1:])  # prints: ['1 / 0']
