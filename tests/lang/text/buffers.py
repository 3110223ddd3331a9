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
