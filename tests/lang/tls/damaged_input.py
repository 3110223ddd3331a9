# Seeded damage to certificates, keys, cipher strings and handshakes gives SSLError, and never a trusted peer.
import contextlib
import random
import ssl

from _tls import FOLDER, VERSIONS, client_context, file_with, in_memory, server_context, text

generator = random.Random(18)


def damage(data):
    data = bytearray(data)
    for _ in range(generator.choice((1, 1, 1, 4))):
        at = generator.randrange(len(data))
        byte = generator.choice((0, 0x30, 0x80, 0x84, 0xFF, data[at] ^ 1, generator.randrange(256)))
        data[at : at + generator.choice((0, 1, 1, 1, 1, 1, 2))] = [byte]
    return bytes(data)


outcomes = set()
for name in "good", "version1", "self_signed_ca", "constrained":
    der = ssl.PEM_cert_to_DER_cert(text(name))
    for _ in range(150):
        changed = damage(der)
        with contextlib.suppress(ssl.SSLError), file_with(ssl.DER_cert_to_PEM_cert(changed)) as path:
            client = client_context("")
            client.load_verify_locations(cadata=changed)
            client.get_ca_certs()
            assert ssl._ssl._test_decode_cert(path)["version"] <= 3
            server = server_context("")
            server.load_cert_chain(path, FOLDER / "leaf.key")
            outcomes.add("loaded")
            in_memory(client_context("root self_signed_ca"), server)
            assert changed == der, changed
assert outcomes == {"loaded"}

for name in "leaf.key", "traditional_aes.key", "pkcs8_scrypt.key", "revoking.crl":
    for _ in range(60):
        with file_with(damage(text(name).encode())) as path:
            with contextlib.suppress(ssl.SSLError):
                server_context("").load_cert_chain(FOLDER / "good.pem", path, "secret")
            with contextlib.suppress(ssl.SSLError):
                client_context("").load_verify_locations(path)

for _ in range(300):
    with contextlib.suppress(ssl.SSLError, NotImplementedError):
        client.set_ciphers(damage(b"ECDHE+AESGCM:!aRSA,+AES128 -ALL:HIGH@SECLEVEL=1").decode("latin-1"))

for version in VERSIONS:
    contexts = client_context(maximum_version=version), server_context()
    for context in contexts:
        context._msg_callback = lambda *_: None
    for round_number in range(150):
        pipes = ssl.MemoryBIO(), ssl.MemoryBIO()
        ends = contexts[0].wrap_bio(*pipes, server_hostname="localhost"), contexts[1].wrap_bio(*pipes[::-1], True)
        for turn in range(6):
            with contextlib.suppress(ssl.SSLError):
                assert not ends[turn % 2].read()
            pipe = pipes[1 - turn % 2]
            if turn == round_number % 4 and pipe.pending:
                pipe.write(damage(pipe.read()))
