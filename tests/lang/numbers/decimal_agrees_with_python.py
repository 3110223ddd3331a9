# The native decimal module gives the results and flags of the library's Python one, on seeded random cases.
import _decimal as native
import _pydecimal as python
import math
import random
import sys

SEED, ROUNDS = map(int, sys.argv[1:] or (1, 60))
rng = random.Random(SEED)

ROUNDINGS = [name for name in python.__all__ if name.startswith("ROUND_")]
UNARY = """abs exp ln log10 logb minus next_minus next_plus normalize number_class plus sqrt to_eng_string
to_integral_exact to_integral_value to_sci_string is_normal is_subnormal""".split()
BINARY = """add subtract multiply divide divide_int divmod remainder remainder_near compare compare_signal compare_total
compare_total_mag max max_mag min min_mag next_toward quantize same_quantum power""".split()
# One word holds 19 digits and two hold 38.
LENGTHS = [1, 1, 2, 3, 5, 9, 18, 19, 20, 28, 28, 36, 37, 38, 39, 40, 77]


def digits(alphabets=("0123456789", "0123456789", "9", "09", "05", "0001")):
    return "".join(rng.choices(rng.choice(alphabets), k=rng.choice(LENGTHS)))


def number():
    sign, coefficient = rng.choice(["", "", "-"]), digits()
    if rng.random() < 0.05:
        return sign + rng.choice(["Inf", "NaN", "sNaN", "NaN" + coefficient, "0", "1", "1.00", "10"])
    spread = rng.choice([0, 2, 2, 40, 120])
    return f"{sign}{coefficient}E{rng.randint(-spread, spread) - rng.choice([0, len(coefficient) - 1])}"


def settings():
    limit = rng.choice([5, 99, 999999, 999999])
    rounding, clamp = rng.choice(ROUNDINGS), int(limit == 99 and rng.random() < 0.5)
    return {"prec": rng.choice(LENGTHS), "rounding": rounding, "Emin": -limit, "Emax": limit, "clamp": clamp}


def outcome(module, options, operation, operands):
    with module.localcontext(module.Context(**options, flags=[], traps=[])) as context:
        function = getattr(context, operation) if isinstance(operation, str) else operation
        try:
            result = repr(function(*map(module.Decimal, operands)))
        except (ValueError, OverflowError, TypeError) as error:
            result = type(error)
        return result, sorted(signal.__name__ for signal, is_set in context.flags.items() if is_set)


def check(operation, *operands):
    options = settings()
    if operation in ("divide_int", "divmod"):
        # The Python module lets a whole quotient exceed Emax, which neither CPython's native one nor this does.
        options["Emax"] = max(options["Emax"], 99)
    ours, theirs = (outcome(module, options, operation, operands) for module in (native, python))
    assert ours == theirs, (operation, operands, options, ours, theirs)


def format_spec():
    padding = rng.choice(["", "0", "<", "*^", "0=", "0>"])
    flags = rng.choice(["", "+", " ", "-"]) + rng.choice(["", "z"]) + rng.choice(["", "#"])
    start = flags + padding if padding == "0" else padding + flags
    precision = rng.choice(["", ".0", ".1", ".3", ".30", "._", ".7,"])
    return start + rng.choice(["", "9", "25"]) + rng.choice(["", ",", "_"]) + precision + rng.choice(["", *"eEfFgG%"])


for _ in range(ROUNDS):
    for operation in UNARY:
        check(operation, number())
    for operation in BINARY:
        check(operation, number(), number())
    for operation in "rotate", "shift", "scaleb":
        check(operation, number(), rng.randint(-30, 30))
    for operation in "logical_and", "logical_or", "logical_xor":
        check(operation, digits(["01"]), digits(["01", "01", "012"]))
    check("logical_invert", digits(["01"]))
    check("fma", number(), number(), number())
    check("power", number(), rng.randint(-40, 40))
    check(
        "power", f"{rng.randint(1, 30) ** rng.choice([2, 5, 10])}E{rng.choice([0, -10, 4])}", rng.randint(-30, 30) / 2
    )
    check("power", rng.randint(1, 999) ** 5, rng.choice(["0.2", "-0.4", "1.2", "0.1"]))
    check("power", digits(), digits(), digits())
    for conversion in (
        int,
        round,
        math.floor,
        math.ceil,
        float,
        str,
        lambda x: x.as_tuple(),
        lambda x: x.as_integer_ratio(),
    ):
        check(conversion, number())
    check(lambda x: x.is_nan() or hash(x), number())
    check(lambda x, y: (x < y, x == y, x >= y), number(), number())
    check(lambda x: x, rng.uniform(-1, 1) * 2.0 ** rng.randint(-1074, 1023))
    for _ in range(5):
        check(format_spec().join(["{:", "}"]).format, number())

# Everyday operands take the paths that stay in machine words. These have ties, carries and exact quotients.
for _ in range(ROUNDS * 5):
    left, right = (
        f"{rng.choice('+-')}{rng.choice([0, 1, 3, 5, 8, 25, 995, 999, 2**64 - 1, 2**127, 10**37 - 5, digits()])}"
        f"E{rng.randint(-4, 2)}"
        for _ in range(2)
    )
    for operation in "add", "subtract", "multiply", "divide", "divide_int", "remainder", "quantize":
        check(operation, left, right)
    check(lambda x, y: (x < y, x == y, x > -3, x + 7, 7 - x, 1 / x, x % 10, round(x, 1), str(x)), left, right)

# Damaged text is accepted or refused alike.
for _ in range(ROUNDS * 25):
    pieces = [*"0019..eE+-_ \n\0x\u0663\u00a0\ud800", "inf", "Infinity", "nan", "sNaN"]
    check("to_sci_string", "".join(rng.choices(pieces, k=rng.randint(0, 6))))
