import io
import sys


class Broken:
    def __del__(self):
        raise KeyError("in del")


sys.stderr = io.StringIO()
Broken()
lines = sys.stderr.getvalue().splitlines()
assert lines[0].startswith("Exception ignored while calling deallocator"), lines
print(lines[-1])  # prints: KeyError: 'in del'

sys.stderr = io.StringIO()
sys.modules["traceback"] = None
try:
    raise ValueError("outer") from OSError("inner")
except ValueError:
    sys.excepthook(*sys.exc_info())
lines = sys.stderr.getvalue().splitlines()
print(lines[0])  # prints: OSError: inner
print(lines[-1])  # prints: ValueError: outer
assert '    raise ValueError("outer") from OSError("inner")' in lines, lines
