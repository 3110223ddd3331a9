# Threads share ctypes objects, and a foreign call holds up neither them nor the collector.
import gc
import os
import threading
from ctypes import *


class Shared(Structure):
    _fields_ = [(f"count{index}", c_uint64, 16) for index in range(4)] + [("text", c_char_p), ("link", POINTER(c_int))]


shared, faults = Shared(text=b"0" * 50, link=pointer(c_int(7))), []
threading.excepthook = faults.append


def work(index):
    for count in range(1, 301):
        setattr(shared, f"count{index}", count)
        shared.text, shared.link = str(index).encode() * 50, pointer(c_int(7))
        text = shared.text
        assert text == text[:1] * 50 and shared.link[0] == 7 and getattr(shared, f"count{index}") == count


threads = [threading.Thread(target=work, args=(index,)) for index in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert not faults, faults

(source, sink), buffer = os.pipe(), create_string_buffer(3)
reader = threading.Thread(target=CDLL(None).read, args=(source, buffer, c_size_t(2)))
reader.start()
for _ in range(5):
    gc.collect()
os.write(sink, b"ok")
reader.join()
print(buffer.value)  # prints: b'ok'

# A thread's identifier stands for its pthread_t, as it does in CPython.
libc, name = CDLL(None), create_string_buffer(16)
libc.pthread_setname_np.argtypes = [c_void_p, c_char_p]
assert libc.pthread_setname_np(threading.get_ident(), b"renamed") == 0
assert libc.pthread_getname_np(c_ulong(threading.get_ident()), name, c_size_t(16)) == 0
print(name.value)  # prints: b'renamed'
try:
    libc.pthread_setname_np(reader.ident, b"other")
except ValueError as error:
    print("pthread_self" in str(error))  # prints: True
