# A generator's long string grows in place, whichever thread resumes it, and a copy that has escaped never changes.
import threading

PIECE = "é" + "x" * 999


def grow():
    text = ""
    while True:
        text += PIECE
        if (yield len(text)):
            yield text


def advance(count):
    for _ in range(count):
        next(generator)
    kept.append(generator.send(True))
    kept.append(generator.gi_frame.f_locals["text"])
    for _ in range(count):
        next(generator)


generator, kept = grow(), []
for _ in range(6):
    thread = threading.Thread(target=advance, args=(20,))
    thread.start()
    thread.join()
    advance(5)
print(len(kept[0]), len(kept[-1]), all(text == PIECE * (len(text) // 1000) for text in kept))  # prints: 20000 295000 True
