# A seeded fuzz test: damaged input gives an ordinary exception, and the same outcome from a file as from memory.
import io
import pickle
import pickletools
import random
import resource

from _samples import PLAIN, TIMES, Point

OPCODES = "".join(opcode.code for opcode in pickletools.opcodes).encode("latin-1")
EXPECTED = (pickle.UnpicklingError, EOFError, ValueError, TypeError, AttributeError, LookupError, OverflowError)


class Harmless(pickle.Unpickler):
    """Damage must not be able to name a function with effects."""

    def find_class(self, module, name):
        if module in ("datetime", "_samples") and name.isalpha() or (module, name) == ("_codecs", "encode"):
            return super().find_class(module, name)
        return Point

    def persistent_load(self, id):
        return id


def outcome(load):
    try:
        return type(load())
    except EXPECTED as error:
        return type(error), str(error)


def damaged(data):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(data))
        added = chance.choice([b"", bytes([chance.choice(OPCODES)]), chance.randbytes(1), b"\xff\xff\xff\x7f"])
        data[start : start + chance.choice([0, 1, 1, len(added)])] = added
    return bytes(data)


chance = random.Random(1)
seeds = [pickle.dumps(group, protocol) for group in PLAIN + TIMES for protocol in range(6)]
loaded = 0
for number in range(4000):
    data = damaged(chance.choice(seeds)) if number % 4 else bytes(chance.choices(OPCODES, k=12))
    direct = outcome(Harmless(io.BytesIO(data)).load)
    assert outcome(Harmless(io.BufferedReader(io.BytesIO(data), 16)).load) == direct, data
    if not any(opcode in data for opcode in b"ci\x93PQ"):
        assert outcome(lambda: pickle.loads(data)) == direct, data
    loaded += isinstance(direct, type)
assert 100 < loaded < 3000, loaded

for whole in seeds:
    for end in range(0, len(whole), 3):
        assert outcome(lambda: pickle.loads(whole[:end]))[0] in (pickle.UnpicklingError, EOFError)


# A false length or a far memo index takes no memory.
class Measured(io.BytesIO):
    def read(self, size):
        assert size <= 1 << 20, size
        return super().read(size)


before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
claims = [bytes([opcode]) + (2**31 - 1).to_bytes(4, "little") for opcode in b"BTX\x8b"]
claims += [bytes([opcode]) + (2**40).to_bytes(8, "little") for opcode in b"\x8d\x8e\x95\x96"]
for claim in claims:
    truncated = (pickle.UnpicklingError, "pickle data was truncated")
    assert outcome(lambda: pickle.loads(claim + b"ab.")) == truncated
    assert outcome(lambda: pickle.load(Measured(claim + b"ab."))) == truncated
assert pickle.loads(b"K\x07r\xff\xff\xff\xff0j\xff\xff\xff\xff.") == 7
assert pickle.loads(b"K\x07p999999999999\n0g999999999999\n.") == 7
assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 50_000
