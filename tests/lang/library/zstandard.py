# Zstandard: a frame from elsewhere, sizes in headers, dictionaries, workers and files.
import io
import tarfile
from compression import zstd
from compression.zstd import CompressionParameter

print(zstd.decompress(bytes.fromhex("28b52ffd20021100006869")))  # prints: b'hi'

data = b"".join(b"%d " % number for number in range(200_000))
print(zstd.get_frame_info(zstd.compress(data)).decompressed_size == len(data))  # prints: True
assert zstd.decompress(zstd.compress(data, options={CompressionParameter.nb_workers: 2})) == data

samples = [b'{"name": "user %d", "group": %d, "active": true}' % (number, number % 7) for number in range(300)]
trained = zstd.train_dict(samples, 1000)
for dictionary in trained, trained.as_digested_dict, zstd.finalize_dict(trained, samples, 2000, 3), trained.as_prefix:
    packed = zstd.compress(samples[0], zstd_dict=dictionary)
    assert len(packed) < len(zstd.compress(samples[0])) and zstd.decompress(packed, dictionary) == samples[0]
large = zstd.ZstdDict(data[:300_000], is_raw=True)
for dictionary in large, large.as_digested_dict, large.as_prefix:
    assert zstd.decompress(zstd.compress(data[:400_000], zstd_dict=dictionary), dictionary) == data[:400_000]

compressor = zstd.ZstdCompressor()
compressor.set_pledged_input_size(5)
compressor.compress(b"four")
try:
    compressor.flush()
except zstd.ZstdError as error:
    print(error)  # prints: Unable to compress Zstandard data: Src size is incorrect
assert zstd.decompress(compressor.compress(b"next", compressor.FLUSH_FRAME)) == b"next"

with tarfile.open(fileobj=(saved := io.BytesIO()), mode="w:zst") as archive:
    member = tarfile.TarInfo("name")
    member.size = len(data)
    archive.addfile(member, io.BytesIO(data))
assert tarfile.open(fileobj=io.BytesIO(saved.getvalue())).extractfile("name").read() == data
