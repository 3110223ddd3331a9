"""Bug: two threads each set the timeout of one socket."""

import socket

from _together import together


def use(seconds):
    connection.settimeout(seconds)
    assert connection.gettimeout() == seconds


with socket.socket() as connection:
    together(lambda: use(1), lambda: use(2))
