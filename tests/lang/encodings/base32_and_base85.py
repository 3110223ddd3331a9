import array
import base64
import random

import pyweft

print(base64.b32encode(b"foobar"), base64.b32hexencode(b"foob"))  # prints: b'MZXW6YTBOI======' b'CPNMUOG='
print(base64.b85encode(b"foobar"), base64.z85encode(bytes.fromhex("864fd26f")))  # prints: b'W^Zp|VR8' b'Hello'
print(base64.a85encode(bytes(5)), base64.a85encode(bytes(5), pad=True))  # prints: b'z!!' b'zz'
print(base64.a85encode(b"    a", foldspaces=True), base64.a85decode("y @/", foldspaces=True))  # prints: b'y@/' b'    a'

for decode, text, message in [
    (base64.b32decode, "MZXW6YT1", "Non-base32 digit found"),
    (base64.b32decode, "MZX=====", "Incorrect padding"),
    (base64.b85decode, "W^Zp|V R8", "bad base85 character at position 6"),
    (base64.b85decode, "00000|NsC1", "base85 overflow in hunk starting at byte 5"),
    (base64.z85decode, "0000~", "bad z85 character at position 4"),
    (base64.a85decode, "!z", "z inside Ascii85 5-tuple"),
    (base64.a85decode, "y", "Non-Ascii85 digit found: y"),
    (base64.a85decode, "uu", "Ascii85 overflow"),
]:
    try:
        decode(text)
    except ValueError as error:
        assert str(error) == message, error
    else:
        raise AssertionError(text)

# Each codec restores any buffer, and decodes or refuses damaged text.
chance = random.Random(85)
for name in ("b32", "b32hex", "b85", "a85", "z85"):
    encode, decode = getattr(base64, f"{name}encode"), getattr(base64, f"{name}decode")
    assert encode(memoryview(b"abcdef")[::2]) == encode(array.array("B", b"ace")) == encode(b"ace")
    for _ in range(300):
        data = bytes(chance.choices(b"\0\0\0 \xffa", k=chance.randrange(1, 24)))
        text = bytearray(encode(data))
        assert decode(text) == decode(text.decode()) == data
        text[chance.randrange(len(text))] = chance.randrange(256)
        try:
            assert type(decode(text)) is bytes
        except ValueError:
            pass

    try:
        with pyweft.timeout(0.02):
            while True:
                decode(encode(b"x" * 4_000_000))
    except TimeoutError:
        pass
