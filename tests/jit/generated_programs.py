"""Runs seeded random programs with the JIT and without it, and compares all that they can observe.

The programs change types, classes, globals and each other's frames from callbacks and from other threads.
`FIRST COUNT` runs other seeds, and `--show SEED` prints one program.
"""

import gc
import random
import subprocess
import sys
import zlib
from pathlib import Path

WORLD = Path(__file__).with_name("_world.py").read_text()
FUNCTIONS = 5

# In each template, a capital letter in braces stands for an expression of one kind.
EXPRESSIONS = {
    "I": """i ; j ; i ; j ; 1 ; 2 ; -3 ; 7 ; G ; o.n ; p.n ; o.scale ; A.scale ; o.double ; o.get() ; len(l) ; len(s) ; w ; t[0]
        ({I} + {I}) ; ({I} - {I}) ; ({I} * {I} % 1009) ; ({I} // 3) ; ({I} % 4) ; ({I} // ({I} | 1)) ; ({I} & {I}) ; ({I} ^ {I})
        ({I} >> 1) ; ({I} << ({I} & 63)) % 997 ; (-{I}) ; (~{I}) ; abs({I}) ; min({I}, {I}) ; max({I}, {I}) ; int({F} % 50)
        l[{I} % 3] ; l[-1] ; o[{I}] ; ord(s[{I} % 3]) ; b"abc"[{I} % 3] ; TABLE[0] ; TABLE.get({I}, {I}) ; SHARED[{I} % 3]
        ({I} if {B} else {I}) ; identity({I}) ; meddle({I}) ; Pair({I}, 2).first ; sum(n + w for n in l[:3]) ; close({I})
        (4611686018427387903 + {I}) % 11 ; ({I} % 5) ** 2 ; ({I} or {I}) ; {C} ; gather({I}) ; gather(1, {V}, {F}, last=2)""",
    "F": """x ; y ; x ; y ; 0.5 ; -2.25 ; H ; o.x ; p.x ; ({F} + {F}) ; ({F} - {I}) ; ({F} * {F}) ; ({I} * {F}) ; ({F} / 3) ; (-{F})
        ({I} / 7) ; ({F} / ({F} + 0.1)) ; sqrt(abs({F})) ; float({I}) ; min({F}, {F}) ; max({F}, {F}) ; o.add({I}) ; o.half({F})
        o.add(n={I}, extra=2) ; math.sin({F} % 9) ; abs({F}) ** 0.5 ; ({F} if {B} else {F}) ; identity({F}, {V}) ; meddle({F})
        ({F} * 1e-200) ; math.pi ; ({F} if {B} else {I})""",
    "B": """{I} < {I} ; {I} == {I} ; {I} >= {I} ; {F} < {F} ; {F} != {F} ; {I} <= {F} ; x is y ; v is None ; o is p ; {I} ; {F} ; v ; o ; l
        (not {B}) ; ({B} and {B}) ; ({B} or {B}) ; {I} in l ; {I} in TABLE ; s == {S} ; s < {S} ; isinstance({V}, A) ; o == {V}
        isinstance({V}, (int, str)) ; type({V}) is float ; o.__class__ is A ; {S} ; 0 < {I} < 9
        {I} in RING ; {V} not in RING ; RING ; {{i}} <= {{{I}, 1}} ; (i, j) < ({I}, 1) ; l == [1, {I}, 3] ; o != Mortal(5)""",
    "S": 's ; "abc" ; "" ; "abd" ; "été" ; s[{I} % 3] ; (s[:2] + {S}) ; s[::-1] ; s.upper() ; f"{{i}}ab"',
    "O": "o ; p ; o ; A({I}) ; A() ; B({I}, {F}) ; C(x={F}, n={I}) ; o.make({I}) ; A.make(1) ; identity({O}) ; (A(1) + {O}) ; meddle({O})",
    "V": """{I} ; {F} ; {O} ; {S} ; v ; v ; None ; Mortal({I}) ; Mortal(9) ; o.other ; o.keep({V}) ; ({V}, {V}) ; [{V}] ; ({B})
        identity({V}) ; Mortal(8).label ; [Mortal(7), {V}][1] ; [n for n in l[:4] if n] ; TABLE.get("v", {V}) ; o.get
        Colour.RED ; o.favourite ; (l.count or 0)({I}) ; sorted(l, reverse=True) ; list(t) ; type({V}).__name__
        RING[{I} % 4] ; ({{i}} | {{{I}}}) ; (t + ({V},))[{I} % 3:] ; ({V} + {I}) ; s * ({I} % 3) ; (1 << 70) * {I}""",
}
STATEMENTS = """i = {I} ; j = {I} ; i += {I} ; x = {F} ; y = {F} ; x += {F} ; y = x ; v = {V} ; v = {V} ; o = {O} ; p = {O} ; w = {I}
    o.n = {I} ; p.x = {F} ; o.x -= {F} ; o.other = {V} ; {O}.other = {V} ; l[{I} % 3] = {I} ; l[-1] += 1 ; l.append({I}) ; del l[5:]
    i, j = j, i ; i, v = ({I}, {V}) ; i, j, _ = l[:3] ; t = ({I}, {V}) ; j, v = t ; s = {S} + "xyz" ; TABLE["v"] = {V} ; G = {I} % 9
    SHARED[{I} % 3] = {I} ; LOG.append(shown({V})) ; {V} ; meddle(0) ; p, o = o, p ; v = None ; l = [{I}, {I}, {I}]
    t = (1, Mortal(1), Mortal(2))[:2] ; v = t[1] ; t, v = (j, Mortal(3)), t ; [Mortal(4)].append({V}) ; t = j, v
    RING[{I} % 4] = {V} ; del TABLE["v"] ; l += [{I}][:len(l) < 9]"""
BLOCKS = """if {B}: ; if {B}: ; for j in range({I} % 4): ; for i in range(5, {I} % 3, -2): ; for j in l[:4]: ; for v in t: ; try:
    for i in numbers(3): ; for i, j in enumerate(l[:3]): ; for j in iter(t[:1]): ; for x in (x, y): ; while (k := k + 1) % 4 and k < 40:
    for v in RING: ; for v in s[:3]: ; for v in map(meddle, t): ; for v in [t, s[:2], {{i}}, RING][{I} % 4]:"""


def choices(text):
    return [choice.strip() for line in text.splitlines() for choice in line.split(" ; ")]


class Writer:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.callable = 0
        self.depth = 0

    def __getitem__(self, kind):
        if kind == "C":
            return f"f{self.chance.randrange(self.callable)}({self['I']}, {self['F']}, {self['O']})" if self.callable else "0"
        options = choices(EXPRESSIONS[kind])
        if self.depth > self.chance.randrange(3):
            options = [option for option in options if "{" not in option]
        self.depth += 1
        text = self.chance.choice(options).format_map(self)
        self.depth -= 1
        return f"({text})" if kind == "B" else text

    def block(self, indent, count):
        for _ in range(count):
            roll = self.chance.random()
            if roll < 0.27 and indent < 4:
                head = self.chance.choice(choices(BLOCKS)).format_map(self)
                yield indent, head
                yield from self.block(indent + 1, self.chance.randint(1, 3))
                if head == "try:" or self.chance.random() < 0.3:
                    yield indent, self.chance.choice(["except Exception:", "finally:"]) if head == "try:" else "else:"
                    yield from self.block(indent + 1, 1)
            elif roll < 0.31 and indent > 1:
                yield indent, f"if {self['B']}: return {self['I']}"
            else:
                yield indent, self.chance.choice(choices(STATEMENTS)).format_map(self)

    def function(self):
        """The short ones have no cell, so that they can be inlined."""
        is_short = self.chance.random() < 0.5
        yield 0, f"def f{self.callable}(i, x, o, j=2, y=1.25):"
        yield 1, "global G"
        yield 1, 'p, v, l, t, s, w, k = o, None, [1, i, 3], (j, x), "abc", 1, 0'
        yield 1, "close = abs" if is_short else "close = lambda n: n + w"
        yield from self.block(1, self.chance.randint(1, 2) if is_short else self.chance.randint(3, 8))
        yield 1, f"return {self['I']}"
        self.callable += 1

    def program(self):
        lines = ["    " * indent + text for _ in range(FUNCTIONS) for indent, text in self.function()]
        return "\n".join([WORLD, *lines, f"PERIOD = {self.chance.choice([3, 17, 101])}"])


def observe(seed):
    world = {"__name__": "generated"}
    exec(compile(Writer(seed).program(), "generated.py", "exec"), world)
    world["USES_THREADS"] = seed % 10 > 6
    log, classes = world["LOG"], [world[name] for name in "AAAAAAAAABC"]
    for turn in range(60):
        for index in range(FUNCTIONS):
            try:
                subject = classes[turn * seed % 11 if turn > 20 else 0](turn)
                log.append(world["shown"](world[f"f{index}"](turn % 7, turn / 4, subject)))
            except Exception as error:
                world["log_error"](error)
            sys.settrace(None)
    return log


def checksums(first, count):
    gc.disable()
    return [f"{seed} {zlib.crc32(repr(observe(seed)).encode())}" for seed in range(first, first + count)]


def run_with(words, *arguments):
    command = [sys.executable, "-B", "-W", "ignore", "-X", f"jit={words}", __file__, "--run", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()


match sys.argv[1:]:
    case ["--show", seed]:
        print(Writer(int(seed)).program())
    case ["--log", seed]:
        gc.disable()
        print(*observe(int(seed)), sep="\n")
    case ["--run", first, count]:
        print(*checksums(int(first), int(count)), sep="\n")
    case arguments:
        arguments = arguments or ["0", "10"]
        expected = run_with("off", *arguments)
        for words in ("eager-program", "eager-program,random-exits"):
            print([got.split()[0] for got, wanted in zip(run_with(words, *arguments), expected, strict=True) if got != wanted])

# prints: []
# prints: []
