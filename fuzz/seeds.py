"""Writes the inputs that each target starts from into corpus/. Run it with pyweft, whose marshal data it needs."""

import collections
import datetime
import decimal
import marshal
import pickle
from pathlib import Path

HERE = Path(__file__).resolve().parent
PLAIN = [None, 2**70, -1.5, 2j, "te\xe9", b"tea", (1, [2, {3: {4}}]), frozenset({"a"}), [["shared"]] * 2]
PICKLED = [
    *PLAIN,
    bytearray(b"tea"),
    collections.OrderedDict(a=collections.deque([1], 3)),
    datetime.datetime(2026, 1, 2, 3, 4, 5, 6, datetime.UTC),
    decimal.Decimal("1.50"),
    ValueError(range(3), slice(1, 2)),
]
SNIPPETS = [
    "total = 0\nfor n in range(9):\n    total += [n, 2.5][n % 2]",
    "def f(a, *b, c=1, **d):\n    yield from b\n    return lambda: a\n[*f(1, 2, e=3)]",
    "try:\n    raise ValueError(1)\nexcept ValueError as e:\n    x = f'{e!r:>9}'\nfinally:\n    y = {1: 2}",
    "match (1, {'a': 2}):\n    case (a, {'a': b, **c}) if a < b:\n        d = {k for k in 'ab'}",
]
PATTERNS = [r"(a|bc)*?\1(?P<n>\d{1,3})", r"(?i)(?<=a)[^\W\xe9]++(?!b)$", r"(?>a*)(b)?(?(1)c|\b)", r"(?sx) . # c"]
SPECS = ["*^+#012,.3_f", "z.2%", "{0!r:>{1}} {name.real} {2[0]}", "%-+08.3e %%", "%(name)r", "%Y-%m-%d %:z", "<2hx3s"]

programs = [path.read_bytes() for path in sorted((HERE.parent / "tests/lang").glob("*/*.py"))]
SEEDS = {
    "format": [spec.encode() for spec in SPECS],
    "marshal": [marshal.dumps(value) for value in PLAIN + [compile(text, "seed.py", "exec") for text in SNIPPETS]],
    "pickle": [pickle.dumps(value, protocol, fix_imports=False) for value in PICKLED for protocol in range(6)],
    "regex": [f"{pattern}\0aabcbc12 \xc9b\\g<0>".encode() for pattern in PATTERNS],
    "schedule": [b"v1i2-3i1-40t0-41r11", b"v2i1a1t0x7x81-3r1-7p0.2"],
    "source": [text.encode() for text in SNIPPETS] + [program for program in programs if len(program) < 2000],
}

for target, inputs in SEEDS.items():
    folder = HERE / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    for number, data in enumerate(inputs):
        (folder / f"seed-{number}").write_bytes(data)
