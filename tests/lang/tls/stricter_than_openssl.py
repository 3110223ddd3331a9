# No setting is dropped in silence, and nothing gets round verification, even where CPython would let it.
import ssl

from _tls import FOLDER, VERSIONS, client_context, in_memory, raised, server_context

raised(ValueError, in_memory, client_context(), server_context(), host=None)

for version in VERSIONS:
    # A session is no way round the checks of another host, of new rules, or of a server that now wants a certificate.
    client, server = client_context(maximum_version=version), server_context(trust="root")
    session = in_memory(client, server)[0].session
    assert raised(ssl.SSLCertVerificationError, in_memory, client, server, "other", session).verify_code == 62
    server.verify_mode = ssl.CERT_REQUIRED
    assert (
        raised(ssl.SSLError, in_memory, client, server, session=session).reason == "PEER_DID_NOT_RETURN_A_CERTIFICATE"
    )

    client, server = (
        client_context("", maximum_version=version, check_hostname=False, verify_mode=ssl.CERT_NONE),
        server_context(),
    )
    session = in_memory(client, server)[0].session
    client.verify_mode = ssl.CERT_REQUIRED
    raised(ssl.SSLCertVerificationError, in_memory, client, server, session=session)

    client = client_context("root empty.crl", maximum_version=version, verify_flags=ssl.VERIFY_CRL_CHECK_LEAF)
    session = in_memory(client, server)[0].session
    client.load_verify_locations(FOLDER / "revoking.crl")
    assert raised(ssl.SSLCertVerificationError, in_memory, client, server, session=session).verify_code == 23

# When a callback changes the context, the stricter of the two decides.
for before, after in (ssl.CERT_REQUIRED, ssl.CERT_NONE), (ssl.CERT_NONE, ssl.CERT_REQUIRED):
    other = server_context(trust="root", verify_mode=after)
    server = server_context(
        verify_mode=before, sni_callback=lambda end, *_, other=other: setattr(end, "context", other)
    )
    raised(ssl.SSLError, in_memory, client_context(), server)
    assert in_memory(client_context(chain="good"), server)[1].getpeercert()

# An unverified certificate does not come to look verified.
client, _ = in_memory(client_context("", check_hostname=False, verify_mode=ssl.CERT_NONE), server_context())
client.context = client_context()
assert client.getpeercert() == {}

# A connection that has failed carries no data.
to_client, to_server = ssl.MemoryBIO(), ssl.MemoryBIO()
client = client_context("").wrap_bio(to_client, to_server, server_hostname="localhost")
server = server_context().wrap_bio(to_server, to_client, server_side=True)
raised(ssl.SSLWantReadError, client.write, b"secret")
raised(ssl.SSLWantReadError, server.read)
for attempt in client.do_handshake, client.read, lambda: client.write(b"secret"), client.do_handshake:
    raised(ssl.SSLCertVerificationError, attempt)
raised(ValueError, client.getpeercert)
assert raised(ssl.SSLError, server.read).reason == "TLSV1_ALERT_UNKNOWN_CA"

context = client_context()
raised(NotImplementedError, context.set_ciphers, "DEFAULT:@SECLEVEL=3")
raised(NotImplementedError, context.set_ciphers, "DEFAULT@SECLEVEL=4")
raised(NotImplementedError, setattr, context, "verify_flags", 0x80)
raised(NotImplementedError, context.set_psk_client_callback, print)
raised(ssl.SSLError, context.set_ciphers, "AES128-SHA")
raised(ValueError, context.set_ecdh_curve, "secp521r1")
raised(NotImplementedError, in_memory, context, server_context(post_handshake_auth=True, verify_mode=ssl.CERT_REQUIRED))
