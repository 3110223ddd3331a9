# bzip2 and xz: streams from elsewhere, limits on the output, what follows a stream, and damage.
import bz2
import io
import lzma
import zipfile

print(bz2.decompress(bytes.fromhex("425a68393141592653599a89b422000000010000602000210082b1772453850909a89b4220")))  # prints: b'hi'
print(lzma.decompress(bytes.fromhex("fd377a585a000004e6d6b4460200210116000000742fe5a30100016869000000fea93811bccaa54800011a02dc2ea57e1fb6f37d010000000004595a")))  # prints: b'hi'

data = b"".join(b"%d " % number for number in range(20_000))
for packed, Decompressor in [
    (bz2.compress(data), bz2.BZ2Decompressor),
    (lzma.compress(data, preset=1), lzma.LZMADecompressor),
    (lzma.compress(data, lzma.FORMAT_ALONE, preset=1), lzma.LZMADecompressor),
]:
    decompressor = Decompressor()
    assert decompressor.decompress(packed + b"after", 10) == data[:10] and not decompressor.needs_input
    assert decompressor.decompress(b"") == data[10:]
    assert (decompressor.eof, decompressor.unused_data) == (True, b"after")
    try:
        Decompressor().decompress(packed[:20] + bytes(range(256)) * 4 + packed[20:])
    except (OSError, lzma.LZMAError) as error:
        print(type(error).__name__)
# prints: OSError
# prints: LZMAError
# prints: LZMAError

for method in zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA:
    with zipfile.ZipFile(saved := io.BytesIO(), "w", method) as archive:
        archive.writestr("name", data)
    assert zipfile.ZipFile(saved).read("name") == data
