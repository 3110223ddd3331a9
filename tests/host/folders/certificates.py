import contextlib
import os
import ssl

from tree import raises, read, refused, secret, work


def shake_hands(client):
    to_client, to_server = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = (
        client.wrap_bio(to_client, to_server, server_hostname="localhost"),
        server.wrap_bio(to_server, to_client, server_side=True),
    )
    for end in ends * 4:
        with contextlib.suppress(ssl.SSLWantReadError):
            end.do_handshake()
    assert ends[0].getpeercert()


server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
server.load_cert_chain("/certificates/good.pem", "/certificates/leaf.key")
server.keylog_filename = work + "/keys"
shake_hands(ssl.create_default_context(cafile="/certificates/root.pem"))
shake_hands(ssl.create_default_context(capath="/certificates/hashed"))
assert "SECRET" in read(work + "/keys")
refused(ssl.create_default_context, cafile=secret + "/file")
refused(ssl.create_default_context, capath=secret)

# The host has put the root's certificate where this link leads.
os.symlink(secret + "/root.pem", work + "/cf300d74.0")
raises(ssl.SSLCertVerificationError, shake_hands, ssl.create_default_context(capath=work))
