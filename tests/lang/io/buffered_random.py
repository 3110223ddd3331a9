# Reads, writes and seeks on one buffered file agree with a file in memory.
import io
import random
import tempfile

choose = random.Random(1)
with tempfile.TemporaryFile(buffering=7) as file, io.BytesIO() as model:
    for step in range(2000):
        size = choose.randrange(20)
        method, argument = choose.choice(
            [("read", size), ("readline", size), ("write", b"ab\n" * (size // 3)), ("seek", size * 3)]
        )
        assert getattr(file, method)(argument) == getattr(model, method)(argument), step
        assert file.tell() == model.tell(), step
    file.seek(0)
    assert file.read() == model.getvalue()
