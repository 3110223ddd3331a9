# Lines that several threads write to one file all arrive whole.
import tempfile
import threading

with tempfile.TemporaryFile("w+b", buffering=100) as file:

    def write(name):
        for number in range(2000):
            file.write(b"%d %d\n" % (name, number))

    writers = [threading.Thread(target=write, args=(name,)) for name in range(4)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    file.seek(0)
    assert sorted(file) == sorted(b"%d %d\n" % (name, number) for name in range(4) for number in range(2000))
