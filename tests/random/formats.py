# Random format specifications and templates give CPython's results.
from _cases import mutated, outcome, run

VALUES = [0, -7, True, 1234567, 2**70, 65, 0.0, -0.0, 0.5, -1234.5678, 1e16, 9.9995, 1e-7, 1.5e300]
VALUES += [float("inf"), float("nan"), 1.5 - 2j, 3j, "", "text", "größe", None, (1, "a")]
SPECIFICATION = [
    ["<", ">", "^", "=", "*<", "0=", "é^", "0>"],
    "+- ",
    "z",
    "#",
    "0",
    ["1", "7", "12", "25"],
    ",_",
    [".0", ".1", ".3", ".17", ".30", ".6_", ".,"],
]
PERCENT = [["-", "+", " ", "#", "0", "+0", "-#"], ["1", "7", "12"], [".", ".0", ".3", ".17"], "hl"]
TEMPLATES = ["{} {}", "{0!r:>{1}}", "{1.real}{{}}", "{0[0]} {key!a}", "{:{}.{key}}"]


def some_of(parts, chance):
    return "".join(chance.choice(part) for part in parts if chance.random() < 0.3)


def line(chance):
    value = chance.choice(VALUES)
    specification = some_of(SPECIFICATION, chance) + chance.choice(["", "", *"bcdeEfFgGnosxX%"])
    percent = "%" + some_of(PERCENT, chance) + chance.choice("diouxXeEfFgGcrsa%")
    template = mutated(chance.choice(TEMPLATES), [*"{}[].:!01r ", "key"], chance)
    outcomes = [
        outcome(format, value, specification),
        outcome(lambda: percent % (value,)),
        outcome(lambda: percent.encode() % (value,)),
        outcome(lambda: template.format(value, 6, key=2)),
    ]
    return " ".join([ascii((value, specification, percent, template)), *outcomes])


run(line, batches=8)
