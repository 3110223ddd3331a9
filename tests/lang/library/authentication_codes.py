"""The native HMAC agrees with the library's own, which is built from two digests."""

import hashlib
import hmac

print(hmac.new(b"Jefe", b"what do ya want for nothing?", "md5").hexdigest())  # prints: 750c783e6ab0b503eaa86e310a5db738

for name in "md5", "sha1", "SHA256", "sha512", "sha3_224", "blake2s":
    for key in b"", b"key", bytes(range(200)):
        native, plain = hmac.new(key, b"a", name), hmac.new(key, b"a", getattr(hashlib, name.lower()))
        earlier = native.copy()
        native.update(b"b" * 100_000)
        plain.update(b"b" * 100_000)
        assert (native.name, native.block_size, native.digest()) == (plain.name, plain.block_size, plain.digest()), name
        assert earlier.digest() == hmac.digest(key, b"a", name) != native.digest(), name

try:
    hmac.new(b"key", b"", "unknown")
except ValueError as error:
    print(error)  # prints: unsupported hash type unknown
