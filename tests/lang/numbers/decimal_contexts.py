# Each thread and task has its own decimal context, and contexts and numbers are pickled as CPython pickles them.
import asyncio
import decimal
import pickle
import threading
from decimal import Context, Decimal, getcontext, localcontext


async def third(precision):
    with localcontext(prec=precision):
        await asyncio.sleep(0)
        return str(Decimal(1) / 3)


async def main():
    return await asyncio.gather(third(2), third(5))


print(asyncio.run(main()), getcontext().prec)  # prints: ['0.33', '0.33333'] 28

# Threads that share a context lose none of each other's flags.
shared = Context(traps=[])
cases = [(1, 3), (1, 0), (0, 0), (Decimal("9e999999"), Decimal("0.1"))]
threads = [threading.Thread(target=shared.divide, args=case) for case in cases]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
raised = {signal.__name__ for signal, is_set in shared.flags.items() if is_set}
assert raised == {"InvalidOperation", "DivisionByZero", "Overflow", "Inexact", "Rounded"}

try:
    Decimal(0) / 0
except decimal.InvalidOperation as error:
    print(error)  # prints: [<class 'decimal.DivisionUndefined'>]

print(pow(10, 2, Decimal(7)))  # prints: 2

# The library's Python module wrote these.
stored = pickle.loads(
    b"cdecimal\nContext\np0\n(I28\nVROUND_HALF_EVEN\np1\nI-999999\nI999999\nI1\nI0\n(lp2\n(lp3\n"
    b"cdecimal\nDivisionByZero\np4\nacdecimal\nOverflow\np5\nacdecimal\nInvalidOperation\np6\natp7\nRp8\n."
)
assert repr(stored) == repr(Context())
stored_number = b"cdecimal\nDecimal\np0\n(V1.0\np1\ntp2\nRp3\n."
assert repr(pickle.loads(stored_number)) == "Decimal('1.0')" and pickle.dumps(Decimal("1.0"), 0) == stored_number
assert repr(pickle.loads(pickle.dumps(shared))) == repr(shared)
