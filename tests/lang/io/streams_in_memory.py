# StringIO and BytesIO agree with a plain model under random seeks, writes and reads.
import io
import random

random.seed(1)


def exercise(stream, empty, gap, pieces):
    model, position, snapshots = empty, 0, []
    for _ in range(3000):
        match random.randrange(12):
            case 0 | 1 | 2 | 3:
                position = stream.seek(random.randrange(len(model) + 3))
            case 4 | 5 | 6:
                added = random.choice(pieces) * random.choice([1, 2, 40, 400])
                stream.write(added)
                model = model[:position].ljust(position, gap) + added + model[position + len(added) :]
                position += len(added)
            case 7 | 8 | 9:
                part = stream.read(random.choice([1, 70, 10_000]))
                assert part == model[position : position + len(part)] and (part or position >= len(model))
                position += len(part)
            case 10:
                snapshots.append((stream.getvalue(), model))
            case _ if random.randrange(8) == 0:
                model = model[: stream.truncate(random.randrange(len(model) + 1))]
        assert stream.tell() == position
    return all(value == expected for value, expected in snapshots)


print(exercise(io.StringIO(), "", "\0", ["a", "é", "☕b", "😀"]))  # prints: True
print(exercise(io.BytesIO(), b"", b"\0", [b"a", b"bc"]))  # prints: True

# A stream shares long bytes until it changes, and a view never writes to them.
data = bytes(1000)
stream = io.BytesIO(data)
print(stream.getvalue() is data)  # prints: True
with stream.getbuffer() as view:
    view[0] = 7
    before = stream.getvalue()
    view[0] = 8
print(data[0], before[0], stream.getvalue()[0])  # prints: 0 7 8


class Closing(io.StringIO):
    def close(self):
        print("closed")


Closing()  # prints: closed
