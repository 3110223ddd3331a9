# What _pydecimal pickled in the first release still loads. The file has protocols 0 to 5, one a line, in hexadecimal.
import decimal
import pickle
from decimal import Decimal
from pathlib import Path

lines = (Path(__file__).parent / "first_release_decimals.hex").read_text().split()
assert len(lines) == 6
for line in lines:
    *numbers, parts, context, signal, error = pickle.loads(bytes.fromhex(line))
    assert {type(number) for number in numbers} == {Decimal}
    assert list(map(str, numbers)) == ["-1.230", "sNaN12", "-Infinity", "1E-400", str(7**60)]
    assert type(parts) is decimal.DecimalTuple and parts == (0, (1, 5), -1)
    assert repr(context) == (
        "Context(prec=7, rounding=ROUND_UP, Emin=-20, Emax=30, capitals=0, clamp=1, flags=[Inexact], "
        "traps=[Clamped, Overflow])"
    )
    assert signal is decimal.InvalidOperation and type(error) is decimal.DivisionByZero
