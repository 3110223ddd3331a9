import io
import pickle
import sys

# A file is left just after each pickle, whether or not it can be peeked at.
values = [1, list(map(str, range(3000))), b"x" * 70_000, {"key": 2.5}]
for protocol in range(6):
    data = b"".join(pickle.dumps(value, protocol) + b"|" for value in values)
    for file in (io.BytesIO(data), io.BufferedReader(io.BytesIO(data)), io.BufferedReader(io.BytesIO(data), 7)):
        for value in values:
            assert pickle.load(file) == value and file.read(1) == b"|"


# Restoring attributes goes past descriptors and `__setattr__`, and keeps their order.
class Guarded:
    hidden = property(lambda self: "from the class")

    def __setattr__(self, name, value):
        raise AssertionError(name)


for state in ({"a": 1, "b": 2}, {"b": 1, "a": 2}, {"b": 1, "hidden": 2, 3: 4, "a": 5}):
    original = Guarded()
    vars(original).update(state)
    assert list(vars(pickle.loads(pickle.dumps(original))).items()) == list(state.items())

events = []
sys.addaudithook(lambda event, args: event == "pickle.find_class" and events.append(args))
pickle.loads(pickle.dumps(len))
print(events)  # prints: [('builtins', 'len')]

stream = io.BytesIO()
pickler = pickle.Pickler(stream)
pickler.persistent_id = lambda value: "id" if value is sys else None
pickler.dump([sys])
unpickler = pickle.Unpickler(io.BytesIO(stream.getvalue()))
unpickler.persistent_load = str.upper
print(unpickler.load())  # prints: ['ID']
