"""Bug: two threads save, set and restore the default socket timeout, and it stays set."""

import socket

from _together import together


def call():
    old = socket.getdefaulttimeout()
    socket.setdefaulttimeout(5)
    socket.setdefaulttimeout(old)


together(call, call)
assert socket.getdefaulttimeout() is None
