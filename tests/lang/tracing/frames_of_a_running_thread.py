import sys
import threading

started = threading.Event()


def spin():
    stop, seen = False, []
    started.set()
    while not stop:
        seen = [len(seen)]


thread = threading.Thread(target=spin)
thread.start()
started.wait()
frame = sys._current_frames()[thread.ident]
while frame.f_code is not spin.__code__:
    frame = frame.f_back
for _ in range(200):
    assert len(frame.f_locals["seen"]) <= 1
frame.f_locals["stop"] = True
thread.join()
print(frame.f_locals["stop"], frame.f_back.f_code.co_name)  # prints: True run
