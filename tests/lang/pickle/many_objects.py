# The memo keeps identities as it grows, and the unpickler's fast loop stops safely at every kind of boundary.
import io
import pickle
import threading

words = [f"{'é' if number % 50 == 0 else ''}{'w' * (number % 300)}{number}" for number in range(3000)]
numbers = [sign * (2**bits + step) for bits in range(75) for step in (-1, 0) for sign in (1, -1)]
value = [words, numbers, words[::-1], dict.fromkeys(words, numbers)]
for protocol in range(1, 6):
    data = pickle.dumps(value, protocol)
    for copy in (pickle.loads(data), pickle.load(io.BufferedReader(io.BytesIO(data), 999))):
        assert copy == value
        assert all(first is second is third for first, second, third in zip(copy[0], copy[2][::-1], copy[3]))

# A byte that is not ASCII is noticed wherever it is.
for length in range(30):
    for place in range(length + 1):
        text = "a" * place + "é" + "a" * (length - place)
        copy = pickle.loads(pickle.dumps(text))
        assert (copy, len(copy), copy.isascii()) == (text, length + 1, False)

# A memo that is handed to another pickler keeps its indices.
stream = io.BytesIO()
first, second = pickle.Pickler(stream), pickle.Pickler(stream)
first.dump(words)
second.memo = first.memo.copy()
second.dump([words[-1], "new", "new"])
stream.seek(0)
unpickler = pickle.Unpickler(stream)
old, new = unpickler.load(), unpickler.load()
assert new == [words[-1], "new", "new"] and new[0] is old[-1] and new[1] is new[2]

# An unpickler that another thread has made takes the general path.
made = []
thread = threading.Thread(target=lambda: made.append(pickle.Unpickler(io.BytesIO(pickle.dumps(value)))))
thread.start()
thread.join()
assert made[0].load() == value
