"""Bug: CPython's `print` writes the text and the newline separately, so lines are mixed."""

import io

from _together import together

out = io.TextIOWrapper(io.BytesIO())
together(lambda: print("a", file=out), lambda: print("a", file=out))
out.seek(0)
assert out.read() == "a\na\n"
