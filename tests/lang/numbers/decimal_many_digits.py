# Decimals of any length are exact where they can be, can be interrupted, and fail cleanly when they cannot fit.
import decimal
import fractions
import math
import random
import sys
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal

import pyweft

# The limit on an int's digits does not apply.
assert str(Context(prec=5000).divide(1, 3)) == "0." + "3" * 5000
text = "7" + "".join(random.Random(1).choices("0000000123456789", k=30_000))
assert str(Decimal(text)) == text
whole = int(Decimal(text))
assert Decimal(whole) == Decimal(text) and hash(Decimal(text)) == hash(whole)
sys.set_int_max_str_digits(0)
assert str(whole) == text

for count in 38, 39, 40, 4096, 4097, 9000:
    assert [Decimal(10**count + step).adjusted() for step in (-1, 0, 1)] == [count - 1, count, count]

exact = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[decimal.Inexact])
print(exact.divide(1, 1024), exact.sqrt(Decimal("1.44")), exact.power(2, -3))  # prints: 0.0009765625 1.2 0.125
print(exact.add(Decimal("1e30"), Decimal("1e-10")))  # prints: 1000000000000000000000000000000.0000000001
print(exact.log10(1000), exact.exp(0), exact.ln(1))  # prints: 3 1 0
print(exact.shift(12, 3), exact.logical_or(10, 1))  # prints: 12000 11
assert exact.power(3, 20_000) == 3**20_000
assert exact.divmod(math.factorial(3000), 7**900) == divmod(math.factorial(3000), 7**900)
assert Decimal(text + "5e-9000").as_integer_ratio() == fractions.Fraction(whole * 10 + 5, 10**9000).as_integer_ratio()

# An exponent costs nothing by its size.
tiny, vast = Decimal("1e-999999999999999999"), Decimal("1e999999999999999999")
print(1 + tiny, tiny.exp())  # prints: 1.000000000000000000000000000 1.000000000000000000000000000
print(tiny < fractions.Fraction(1, 3) < vast, float(tiny), float(vast), int(tiny))  # prints: True 0.0 inf 0
print(vast.ln(), f"{tiny:.2f}")  # prints: 2302585092994045681.715406362 0.00

for endless in (
    "exact.divide(1, 3)",
    "exact.sqrt(2)",
    "exact.exp(1)",
    "exact.ln(2)",
    "exact.power(3, 10**17)",
    "exact.power(2, Decimal('0.5'))",
    "exact.add(vast, tiny)",
    "exact.next_plus(1)",
    "exact.logical_invert(1)",
    "int(vast)",
    "tiny.as_integer_ratio()",
    "format(vast, 'f')",
    "format(tiny, '.99999999999999999e')",
):
    try:
        eval(endless)
    except MemoryError:
        pass
    else:
        raise AssertionError(endless)

wide = Context(prec=5_000_000, Emax=MAX_EMAX)
for slow in "wide.sqrt(2)", "wide.exp(1)", "wide.ln(2)", "wide.power(3, 10**9)", "Decimal('7' * 20_000_000)":
    try:
        with pyweft.timeout(0.02):
            eval(slow)
    except TimeoutError:
        pass
    else:
        raise AssertionError(slow)
