"""Bug: a bytearray is resized while another thread holds a view of it."""

from _together import together

data = bytearray(4)


def view():
    with memoryview(data):
        pass


together(view, lambda: data.extend(b"x"))
