"""Machine code is never writable, is freed with its code, and is not needed."""

import ctypes
import subprocess
import sys

from _warm import check, compiled, run

HOT = """
def hot(count):
    total = 0
    for n in range(count):
        total += n
    return total
"""

check(
    f"""
import gc

def pages():
    with open("/proc/self/maps") as maps:
        rows = [line.split() for line in maps]
    assert not any("w" in row[1] and "x" in row[1] for row in rows)
    ranges = [row[0].split("-") for row in rows if "x" in row[1] and len(row) == 5]
    return sum(int(end, 16) - int(start, 16) for start, end in ranges) // 4096

functions = []
for _ in range(300):
    exec({HOT!r}, names := {{}})
    names["hot"](10)
    functions.append(names["hot"])
before = pages()
del functions, names
gc.collect()
# Each function had at least one page. This program's own code gains a few meanwhile.
print(before - pages() >= 200)
""",
    "hot",
)
# prints: True

# The compiler's thread answers in the background, so this goes on until it has.
WAITS = HOT + "import time\nfor _ in range(100): hot(5000), time.sleep(0.01)\nprint(hot(100))"
print([(printed, "hot" in compiled(said)) for printed, said in (run(WAITS, "on"), run(WAITS, "off"))])
# prints: [(['4950'], True), (['4950'], False)]

PR_SET_MDWE, PR_GET_MDWE = 65, 66
if ctypes.CDLL(None).prctl(PR_GET_MDWE, 0, 0, 0, 0) == 0:
    printed, said = run(f"import ctypes; ctypes.CDLL(None).prctl({PR_SET_MDWE}, 1, 0, 0, 0)\n{HOT}print(hot(100))")
    assert printed == ["4950"] and "refuses executable memory" in said and "hot" not in compiled(said), said

refused = subprocess.run([sys.executable, "-X", "jit=fast", "-c", "pass"], capture_output=True, text=True)
print(refused.returncode, "unknown word 'fast'" in refused.stderr)
# prints: 2 True
