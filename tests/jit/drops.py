"""A drop in compiled code frees nothing that is still in use, and finalisers run in the interpreter's order."""

from _warm import check, compiled, run

ORDER = """
class Named:
    def __init__(self, name):
        self.name = name
    def __del__(self):
        log.append(self.name)

def copied():
    a = None; b = Named("b"); c = Named("c"); a = c
def borrowed():
    x = None; pair = (Named("x"), Named("z")); x = pair[1]
def unpacked(other=(1, 2)):
    pair = (Named("p"), Named("q")); a = pair[1]; pair, a = other
def appended():
    [Named("l")].append(Named("v"))
def replaced():
    outer = [[Named("old"), Named("kept")]]; inner = outer[0]; outer = None; inner[0] = None
def inlined():
    copied(); borrowed(); unpacked(); appended(); replaced()

for function in (copied, borrowed, unpacked, appended, replaced, inlined):
    for _ in range(30):
        log = []
        function()
        print(*log)
"""
(printed, said), (expected, _) = run(ORDER), run(ORDER, "off")
print("inlined" in compiled(said), printed == expected)
# prints: True True

# The arithmetic has no escape. It gives the other thread time to rebind the global before the drop.
check(
    """
import threading, time

DELAY = "    k = (k * 7 + 3) % 1009 % 997\\n" * 60
SOURCE = f"def held(k):\\n    x = G\\n{DELAY}    box[0] = None\\n    return x[0]\\n"
SOURCE += f"def reloaded(k):\\n    n = G[0]\\n{DELAY}    box[0] = None\\n    return G[0]"
box, shared, current, is_over = [None], [], [None], False

def rebind():
    while not is_over:
        time.sleep(0.0001)
        if (names := current[0]) is not None:
            len(shared)
            current[0], names["G"], names = None, [5, 5], None

thread = threading.Thread(target=rebind)
thread.start()
results = set()
for name in ("held", "reloaded") * 20:
    exec(SOURCE, names := {"box": box})
    names["G"], function = list((5, 5)), names[name]
    for turn in range(3000):
        box[0] = shared
        results.add(function(5))
        if turn == 20:
            current[0] = names
        elif turn > 20 and current[0] is None:
            break
is_over = True
thread.join()
print(results)
""",
    "held",
    "reloaded",
)
# prints: {5}
