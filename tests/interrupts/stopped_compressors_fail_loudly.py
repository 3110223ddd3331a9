"""A compressor or decompressor that an interrupt has stopped halfway refuses to go on."""

import bz2
import lzma
import random
import signal
import zlib
from compression import zstd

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


def with_workers():
    return zstd.ZstdCompressor(options={zstd.CompressionParameter.nb_workers: 2})


for make in zlib.compressobj, bz2.BZ2Compressor, zstd.ZstdCompressor, with_workers, lambda: lzma.LZMACompressor(preset=0):
    refusal = goes_on(lambda make=make: make().compress, data * 8)
print(refusal)  # prints: the stream lost data when an earlier call was stopped
print(goes_on(lambda: zlib.decompressobj().decompress, zeros) == refusal)  # prints: True


# A signal handler's own exception stops a call just as an interrupt does.
def fail(*_):
    raise LookupError


signal.signal(signal.SIGALRM, fail)
compressor, given = bz2.BZ2Compressor(), data * 400
signal.setitimer(signal.ITIMER_REAL, 0.2)
try:
    compressor.compress(given)
except LookupError:
    try:
        compressor.flush()
    except OSError as error:
        print(str(error) == refusal)  # prints: True
