"""A compressor or decompressor that an interrupt has stopped halfway refuses to go on."""

import bz2
import lzma
import random
import zlib

import pyweft

data = random.randbytes(1 << 18)
zeros = zlib.compress(bytes(1 << 24))


def goes_on(operation, given):
    while True:
        method = operation()
        try:
            with pyweft.timeout(0.001):
                method(given)
        except TimeoutError:
            # The timeout may also land before the call has begun.
            try:
                method(b"")
            except OSError as refusal:
                return str(refusal)


for make in zlib.compressobj, bz2.BZ2Compressor, lambda: lzma.LZMACompressor(preset=0):
    refusal = goes_on(lambda make=make: make().compress, data * 8)
print(refusal)  # prints: the stream lost data when an earlier call was stopped
print(goes_on(lambda: zlib.decompressobj().decompress, zeros) == refusal)  # prints: True
