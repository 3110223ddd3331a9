# Passwords keep to their scheme, a server cannot hold a client for ever, and saved credentials are all read.
import http.client
import http.cookiejar
import http.server
import io
import ipaddress
import netrc
import pathlib
import stringprep
import tempfile
import unittest
import urllib.request

raises = unittest.TestCase().assertRaisesRegex

passwords = urllib.request.HTTPPasswordMgrWithPriorAuth()
passwords.add_password(None, "https://example.test/", "user", "secret", is_authenticated=True)
passwords.add_password(None, "proxy.test:8080", "any", "scheme")
for url in ("http://example.test/page", "http://example.test:443/page"):
    assert passwords.find_user_password("realm", url) == (None, None) and not passwords.is_authenticated(url)
for url in ("https://example.test/page", "https://example.test:443/", "example.test"):
    assert passwords.find_user_password("realm", url) == ("user", "secret") and passwords.is_authenticated(url)
assert passwords.find_user_password(None, "http://proxy.test:8080/") == ("any", "scheme")


class Peer:
    """Stands for a socket that has received `data`."""

    def __init__(self, data):
        self.data, self.sent = data, b""

    def makefile(self, *_):
        return io.BytesIO(self.data)

    def sendall(self, data):
        self.sent += data


def body(interim, trailers):
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n"
    data = b"HTTP/1.1 100 Continue\r\n\r\n" * interim + chunked + b"A: b\r\n" * trailers + b"\r\n"
    response = http.client.HTTPResponse(Peer(data))
    response.begin()
    return response.read()


assert body(99, 100) == b"ok"
with raises(http.client.HTTPException, "interim"):
    body(101, 0)
with raises(http.client.HTTPException, "trailers"):
    body(0, 101)


class Quiet(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass


for line, status in (b"GET / HTTP/x", 400), (b"GET", 400), (b"PUT /", 400), (b"GET / HTTP/2.0", 505):
    Quiet(peer := Peer(line + b"\r\n\r\n"), ("", 0), None)
    assert peer.sent.startswith(b"HTTP/1.0 %d " % status), peer.sent

with tempfile.TemporaryDirectory() as folder:
    file = pathlib.Path(folder, "file")
    file.write_text("# netscape http cookie file\nexample.test\tFALSE\t/\tFALSE\t0\tsession\tvalue\n")
    jar = http.cookiejar.MozillaCookieJar(file)
    jar.load(ignore_discard=True)
    assert [(cookie.name, cookie.expires) for cookie in jar] == [("session", None)]

    file.write_text('machine a login "" password one\nmachine b login me password ""')
    assert netrc.netrc(file).hosts == {"a": ("", "", "one"), "b": ("me", "", "")}
    file.write_text('machine a login me ""\nmachine b login me\n')
    with raises(netrc.NetrcParseError, "bad follower"):
        netrc.netrc(file)

assert [stringprep.map_table_b2(letter) for letter in "A\u04c0\u10a0\u1e9e"] == ["a", "\u04c0", "\u10a0", "\u1e9e"]
assert ipaddress.ip_interface("fe80::1%eth0/64").exploded == "fe80:0000:0000:0000:0000:0000:0000:0001%eth0/64"
assert ipaddress.ip_address("fe80::1%2").exploded.endswith(":0001%2")
assert ipaddress.ip_network("fe80::/64").exploded.endswith(":0000/64")
