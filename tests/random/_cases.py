"""Runs seeded random cases.

With no arguments it prints a checksum for each batch, and the `.out` files hold those of CPython 3.14.
With `SEED COUNT` it prints each case and its outcome, for `diff` to compare with CPython's.
"""

import random
import sys
import warnings
import zlib

BATCH = 500


def outcome(function, *args):
    try:
        return ascii(function(*args))
    except Exception as error:
        return type(error).__name__


def run(make_line, batches):
    warnings.simplefilter("ignore")
    if len(sys.argv) > 1:
        chance = random.Random(int(sys.argv[1]))
        for _ in range(int(sys.argv[2])):
            print(make_line(chance))
        return
    for seed in range(batches):
        chance = random.Random(seed)
        print(seed, zlib.crc32("\n".join(make_line(chance) for _ in range(BATCH)).encode()))


def mutated(text, pieces, chance):
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(text) + 1)
        end = start + chance.choice([0, 0, 1, 1, 2, 8])
        text = text[:start] + chance.choice(["", text[start:end] * 2, *chance.sample(pieces, 3)]) + text[end:]
    return text
