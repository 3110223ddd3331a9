"""A bytearray keeps its size while it is exported, and views share its memory."""

data = bytearray(b"abcdefgh")
with memoryview(data) as view:
    view[::-2] = b"1234"
    assert data == b"a4c3e2g1"
    assert view.cast("B", (2, 4)).tobytes("F") == b"ae42cg31"
    try:
        data.append(0)
    except BufferError as error:
        print(error)  # prints: Existing exports of data: object cannot be re-sized
del data[:2]
data[1:1] = data
del data[::3]
assert data == b"c32g3eg1"


class Exporter:
    def __buffer__(self, flags):
        print("lent")
        return memoryview(b"xy")

    def __release_buffer__(self, view):
        print("returned", view.tobytes())


with memoryview(Exporter()) as view:  # prints: lent
    rest = view[1:]
print(rest.tolist())  # prints: [121]
rest.release()  # prints: returned b'xy'
print("done")  # prints: done

for group in 1, 2, 5, 9, -1, -2, -5, 0:
    print(b"\x00\x1f\xa9\xff\x7e".hex(":", group), b"".hex(":", group), end=" ")
print()  # prints: 00:1f:a9:ff:7e  00:1fa9:ff7e  001fa9ff7e  001fa9ff7e  00:1f:a9:ff:7e  001f:a9ff:7e  001fa9ff7e  001fa9ff7e
assert bytes.fromhex((bytes(range(256)) * 9000).hex()) == bytes(range(256)) * 9000

print((127).to_bytes(1, signed=True), (255).to_bytes(), (258).to_bytes(3, "little"), (2**61).to_bytes(8, signed=True).hex())
# prints: b'\x7f' b'\xff' b'\x02\x01\x00' 2000000000000000
for number, is_signed in (128, True), (256, False):
    try:
        number.to_bytes(1, signed=is_signed)
    except OverflowError as error:
        print(error, end=". ")
print()  # prints: int too big to convert. int too big to convert.
