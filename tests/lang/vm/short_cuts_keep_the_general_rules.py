"""Each operation here has a short cut for the commonest operands. The loops run them warm as well as cold."""

from collections import namedtuple

Pair = namedtuple("Pair", "left right")


class Backwards(Pair):
    def __iter__(self):
        return iter((self.right, self.left))


class Word(str):
    pass


def outcome(work):
    try:
        return work()
    except (ValueError, TypeError, IndexError) as error:
        return str(error)


def zipped(*iterables, strict):
    return [(b, a) for a, b in zip(*iterables, strict=strict)]


def unpacked(pair):
    left, right = pair
    return left, right, pair.left


def takes_all(a, /, b, c=3, *rest, d, e=5, **others):
    return a, b, c, rest, d, e, others, (lambda: b)()


for _ in range(50):
    assert takes_all(1, d=4, b=2) == (1, 2, 3, (), 4, 5, {}, 2)
    assert takes_all(1, 2, 0, 7, [8], e=9, d=4) == (1, 2, 0, (7, [8]), 4, 9, {}, 2)
    assert takes_all(1, 2, d=4, a=6) == (1, 2, 3, (), 4, 5, {"a": 6}, 2)
    assert outcome(lambda: takes_all(1, 2, b=2, d=4)) == "takes_all() got multiple values for argument 'b'"
    assert outcome(lambda: takes_all(1, 2)) == "takes_all() missing 1 required keyword-only argument: 'd'"
    assert outcome(lambda: takes_all(1, d=4)) == "takes_all() missing 1 required positional argument: 'b'"

    run = range(-2, 3)
    assert (run[-1], run[1:-1], run[9:], 2 in run, 3 in run) == (2, range(-1, 2), range(0), True, False)
    assert outcome(lambda: run[5]) == "range object index out of range"

    assert unpacked(Pair(1, 2)) == (1, 2, 1)
    assert unpacked(Backwards(1, 2)) == (2, 1, 1)
    assert outcome(lambda: tuple.__new__(Pair, [1]).right) == "tuple index out of range"

    assert zipped("ab", [1, 2, 3], strict=False) == [(1, "a"), (2, "b")]
    assert outcome(lambda: zipped("ab", "xyz", strict=True)) == "zip() argument 2 is longer than argument 1"
    assert outcome(lambda: zipped("ab", "x", strict=True)) == "zip() argument 2 is shorter than argument 1"
    assert outcome(lambda: zipped("a", "b", "c", strict=False)) == "too many values to unpack (expected 2, got 3)"

    joined = "é".join(["a", "", Word("ß"), "\ud800"])
    assert (joined, len(joined), joined[3], type(joined)) == ("aééßé\ud800", 6, "ß", str)
    assert ("".join(["", "", "a"]), ",".join(["", ""]), type("".join([Word("ab")]))) == ("a", ",", str)
    assert outcome(lambda: ",".join(["a", 1])) == "sequence item 1: expected str instance, int found"

    text, items = "abcdef", (1, 2, 3)
    assert (text[-2:], text[4:2], text[:99] is text, items[1:], items[:9] is items) == ("ef", "", True, (2, 3), True)
    assert ("cd" in text, "" in text, "é" in text, "©" in "é" + text) == (True, True, False, False)

    for length in range(1, 19):
        keys = {"a" * at + "B" + "a" * (length - at - 1) for at in range(length)}
        assert [list(keys).count(key.upper().replace("A", "a")) for key in keys] == [1] * length
        assert [key.swapcase().swapcase() in (*keys,) and key.lower() not in (*keys,) for key in keys] == [True] * length

    nan = float("nan")
    assert [1, nan] == [1, nan] and [1, nan] != [1, float("nan")] and [1, 2] < [1, 2, 0] < [1, 3]
    assert ([text] * 3, [text] * -1, text * True, items * 0) == ([text, text, text], [], text, ())

assert len("-".join(["long" * 50_000] * 3 + ["é"] * 100_000)) == 600_000 + 100_000 + 100_002
