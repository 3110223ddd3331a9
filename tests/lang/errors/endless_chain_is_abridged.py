import contextlib
import io
import sys

error = None
for attempt in range(50_000):
    outer = ValueError(attempt)
    outer.__context__, error = error, outer
with contextlib.redirect_stderr(io.StringIO()) as report:
    sys.excepthook(ValueError, error, None)
lines = report.getvalue().splitlines()
print(lines[0], lines[-1])  # prints: ValueError: 0 ValueError: 49999
print(*(line for line in lines if line.startswith("[")))  # prints: [49960 more chained exceptions are left out]
