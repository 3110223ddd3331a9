# A descriptor travels over a local socket, and epoll tells when it has come.
import os
import select
import socket

left, right = socket.socketpair()
reading, writing = os.pipe()
with left, right, select.epoll() as epoll:
    epoll.register(right, select.EPOLLIN)
    assert epoll.poll(0.01) == []
    socket.send_fds(left, [b"a ", b"pipe"], [writing])
    assert epoll.poll() == [(right.fileno(), select.EPOLLIN)]
    message, [copy], _, _ = socket.recv_fds(right, 10, 1)
    os.write(copy, message)
    print(os.read(reading, 10))  # prints: b'a pipe'
