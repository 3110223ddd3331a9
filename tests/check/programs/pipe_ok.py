"""A thread reads from a pipe what another writes."""

import os

from _together import together

reader, writer = os.pipe()
received = []
together(lambda: received.append(os.read(reader, 1)), lambda: os.write(writer, b"x"))
assert received == [b"x"]
