# Digests, checksums and the printable encodings give their published values, and compression round-trips in pieces.
import binascii
import gzip
import hashlib
import zlib

print(hashlib.md5(b"abc").hexdigest())  # prints: 900150983cd24fb0d6963f7d28e17f72
print(hashlib.sha256(b"abc").hexdigest()[:16])  # prints: ba7816bf8f01cfea
print(hashlib.shake_128(b"").hexdigest(4))  # prints: 7f9c2ba4
print(hashlib.blake2b(b"abc").hexdigest()[:16])  # prints: ba80a53f981c4d0d
print(hashlib.pbkdf2_hmac("sha1", b"password", b"salt", 2).hex())  # prints: ea6c014dc72d6f8ccd1ed92ace1d41f0d8de8957
print(hex(zlib.crc32(b"123456789")), hex(binascii.crc_hqx(b"123456789", 0)))  # prints: 0xcbf43926 0x31c3
print(binascii.b2a_base64(b"fooba"), binascii.a2b_base64("Zm9v\nYg=="))  # prints: b'Zm9vYmE=\n' b'foob'
print(binascii.b2a_qp(b"caf\xe9 \n"), binascii.b2a_uu(b"Cat"))  # prints: b'caf=E9=20\n' b'#0V%T\n'

data = bytes(range(256)) * 1000
assert gzip.decompress(gzip.compress(data)) == data
stream = zlib.decompressobj()
first = stream.decompress(zlib.compress(data) + b"tail", 10)
print(len(first), first + stream.flush() == data, stream.unused_data)  # prints: 10 True b'tail'
try:
    zlib.decompress(zlib.compress(data)[:-1])
except zlib.error as error:
    print(error)  # prints: Error -5 while decompressing data: incomplete or truncated stream
