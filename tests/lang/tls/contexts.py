# Keys, ciphers, protocols, sessions, callbacks and the key log.
import ssl
import tempfile

from _tls import FOLDER, VERSIONS, client_context, file_with, in_memory, raised, server_context, text

for version in VERSIONS:
    for name in "rsa", "ed25519":
        in_memory(client_context(maximum_version=version), server_context(name, key=f"{name}.key"))

for name in "pkcs8_aes", "pkcs8_des", "pkcs8_scrypt", "traditional_aes", "traditional_des":
    server, files = server_context(""), (FOLDER / "good.pem", FOLDER / f"{name}.key")
    raised(ssl.SSLError, server.load_cert_chain, *files, "wrong")
    server.load_cert_chain(*files, lambda: "secret")
    in_memory(client_context(), server)
assert raised(ssl.SSLError, server_context, "rsa", key="ed25519.key").reason in {
    "KEY_VALUES_MISMATCH",
    "NO_CERTIFICATE_ASSIGNED",
}

# A file as an editor on Windows saves it.
with file_with("\ufeff" + text("good", "leaf.key").replace("\n", "\r\n")) as path:
    server = server_context("")
    server.load_cert_chain(path)
in_memory(client_context(), server)

for rules, expected in [
    ("ECDHE+CHACHA20:ECDHE+AESGCM", "ECDHE-ECDSA-CHACHA20-POLY1305"),
    ("ECDHE+AESGCM:!AES256:AES256", "ECDHE-ECDSA-AES128-GCM-SHA256"),
    ("ECDHE+AESGCM:+AES256", "ECDHE-ECDSA-AES128-GCM-SHA256"),
    ("ECDHE+AESGCM:+AES256:@STRENGTH", "ECDHE-ECDSA-AES256-GCM-SHA384"),
    ("ECDHE+AESGCM:-AES256:ECDHE+AESGCM", "ECDHE-ECDSA-AES128-GCM-SHA256"),
]:
    server = server_context(maximum_version=ssl.TLSVersion.TLSv1_2)
    server.set_ciphers(rules)
    assert in_memory(client_context(), server)[0].cipher()[0] == expected, rules
assert (
    raised(ssl.SSLError, in_memory, client_context(minimum_version=VERSIONS[1]), server).reason
    == "UNSUPPORTED_PROTOCOL"
)

for offered, expected in (["b", "a"], "a"), (["c"], None):
    client, server = client_context(), server_context()
    client.set_alpn_protocols(offered)
    server.set_alpn_protocols(["a", "b"])
    assert [end.selected_alpn_protocol() for end in in_memory(client, server)] == [expected] * 2

# A session is resumed only when it is passed.
for version in VERSIONS:
    client, server = client_context(maximum_version=version), server_context()
    first, _ = in_memory(client, server)
    assert first.session.has_ticket and not in_memory(client, server)[0].session_reused
    second, other_end = in_memory(client, server, session=first.session)
    assert second.session_reused and other_end.session_reused and second.getpeercert() == first.getpeercert()
    assert server.session_stats()["hits"] == 1
    if version == ssl.TLSVersion.TLSv1_2:
        assert len(second.get_channel_binding()) == 12
        assert first.get_channel_binding() != second.get_channel_binding() == other_end.get_channel_binding()

names = []


def choose(connection, name, _context):
    names.append(name)
    connection.context = server_context("common_name")


client, _ = in_memory(client_context(), server_context(sni_callback=choose))
assert "subjectAltName" not in client.getpeercert()
in_memory(client_context(check_hostname=False), server_context(sni_callback=choose), "127.0.0.1")
assert names == ["localhost", None]
raised(
    ssl.SSLError,
    in_memory,
    client_context(),
    server_context(sni_callback=lambda *_: ssl.ALERT_DESCRIPTION_ACCESS_DENIED),
)

with tempfile.NamedTemporaryFile("r") as ours, tempfile.NamedTemporaryFile("r") as theirs:
    in_memory(client_context(keylog_filename=ours.name), server_context(keylog_filename=theirs.name))
    lines = sorted(ours)
    assert len(lines) == 6 and lines == sorted(theirs)
