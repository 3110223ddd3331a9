# Copies of zlib streams, lzma's filters, and what every stream does under threads, limits and damage.
import bz2
import copy
import lzma
import random
import threading
import zlib
from compression import zstd

data = b"".join(b"%d " % number for number in range(20_000))

first = zlib.compressobj(zdict=data[:99])
start = first.compress(data)
second = copy.copy(first)
for compressor, ending in (first, b"one"), (second, b"two"):
    packed = start + compressor.compress(ending) + compressor.flush()
    decompressor = zlib.decompressobj(zdict=data[:99])
    fresh = decompressor.copy()
    head = decompressor.decompress(packed, 10)
    assert head + decompressor.copy().flush() == fresh.decompress(packed) == data + ending

chain = [{"id": lzma.FILTER_DELTA, "dist": 4}, {"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2, "preset": 1}]
assert lzma.decompress(lzma.compress(data, filters=chain)) == data
assert lzma.decompress(lzma.compress(data, lzma.FORMAT_RAW, filters=chain), lzma.FORMAT_RAW, filters=chain) == data
alone = lzma.compress(b"data", lzma.FORMAT_ALONE, filters=[{"id": lzma.FILTER_LZMA1, "dict_size": 100_000}])
print(int.from_bytes(alone[1:5], "little"))  # prints: 131072

FORMATS = [
    (zlib.compressobj, zlib._ZlibDecompressor, zlib.error),
    (lambda: bz2.BZ2Compressor(1), bz2.BZ2Decompressor, OSError),
    (lambda: lzma.LZMACompressor(preset=0), lzma.LZMADecompressor, lzma.LZMAError),
    (zstd.ZstdCompressor, zstd.ZstdDecompressor, zstd.ZstdError),
]
chance = random.Random(0)
for Compressor, Decompressor, Error in FORMATS:
    compressor = Compressor()
    packed = compressor.compress(data) + compressor.flush()

    # Input and output come in pieces of any size, and what is left unread is kept.
    decompressor, position, pieces, given = Decompressor(), 0, [], packed + b"after"
    while not decompressor.eof:
        size = chance.choice([0, 0, 1, 50, 3000])
        pieces.append(decompressor.decompress(given[position : position + size], chance.choice([0, 1, 700, 20_000])))
        position += size
    assert b"".join(pieces) == data and decompressor.unused_data + given[position:] == b"after"

    # Threads that share a decompressor each get whole pieces.
    decompressor, pieces = Decompressor(), []
    decompressor.decompress(packed, 0)

    def drain():
        try:
            while True:
                pieces.append(decompressor.decompress(b"", 40_000))
        except EOFError:
            pass

    threads = [threading.Thread(target=drain) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert sorted(filter(None, pieces)) == sorted(data[at : at + 40_000] for at in range(0, len(data), 40_000))

    # Damage gives the format's own error, or output within the limit.
    compressor, refusals = Compressor(), 0
    packed = compressor.compress(data[:2000]) + compressor.flush()
    for _ in range(200):
        damaged = bytearray(packed)
        damaged[chance.randrange(len(packed))] ^= 1 << chance.randrange(8)
        try:
            assert len(Decompressor().decompress(damaged, 3000)) <= 3000
        except Error:
            refusals += 1
    assert refusals > 0
