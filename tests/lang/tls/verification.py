# Each chain gets the verdict that OpenSSL gives it: 0, or the number of the error.
import os
import ssl

from _tls import FOLDER, VERSIONS, client_context, in_memory, raised, server_context

PARTIAL, STRICT = ssl.VERIFY_X509_PARTIAL_CHAIN, ssl.VERIFY_X509_STRICT
LEAF, CHAIN = ssl.VERIFY_CRL_CHECK_LEAF, ssl.VERIFY_CRL_CHECK_CHAIN


def verdict(client, server, host="localhost"):
    try:
        in_memory(client, server, host)
    except ssl.SSLCertVerificationError as error:
        assert error.reason == "CERTIFICATE_VERIFY_FAILED" and error.verify_message in str(error)
        return error.verify_code
    return 0


for chain, trust, flags, expected in [
    ("good", "root", 0, {0}),
    ("good", "root", STRICT | PARTIAL, {0}),
    ("good", "", 0, {20}),
    ("good root", "", 0, {19}),
    ("good", "impostor", 0, {7, 20}),
    ("good root", "impostor", PARTIAL, {7, 19}),
    ("good", "impostor root", 0, {0}),
    ("good", "good", 0, {20}),
    ("good", "good", PARTIAL, {0}),
    ("good", "common_name", PARTIAL, {20}),
    ("self_signed", "root", 0, {18}),
    ("self_signed", "self_signed", 0, {0}),
    ("self_signed", "self_signed_ca", PARTIAL, {18}),
    ("self_signed_ca", "self_signed_ca", STRICT | PARTIAL, {0}),
    ("self_signed_expired", "self_signed_expired", 0, {10}),
    ("expired", "root", 0, {10}),
    ("expired", "expired", PARTIAL, {10}),
    ("early", "root", 0, {9}),
    ("for_servers", "root", 0, {0}),
    ("for_clients", "root", 0, {26}),
    ("unknown_critical", "root", 0, {34}),
    ("no_key_id", "root", 0, {0}),
    ("no_key_id", "root", STRICT, {85}),
    ("marked_ca", "root", 0, {0}),
    ("marked_ca", "impostor", 0, {7, 20}),
    ("version1", "root", 0, {0}),
    ("version1", "impostor", 0, {7}),
    ("under_middle", "root", 0, {20}),
    ("under_middle middle", "root", STRICT, {0}),
    ("under_middle", "root middle", 0, {0}),
    ("under_middle", "middle", 0, {2}),
    ("under_middle", "middle", PARTIAL, {0}),
    ("under_expired_root", "expired_root", 0, {10}),
    ("under_constrained constrained", "root", 0, {47}),
    ("under_constrained", "constrained", PARTIAL, {47}),
    ("under_unfit unfit", "root", 0, {79}),
    ("under_too_deep too_deep", "short_root", 0, {25}),
    ("under_leaf good", "root", 0, {79}),
    ("under_leaf", "good", PARTIAL, {79}),
    ("good", "root", LEAF, {3}),
    ("good", "root empty.crl", LEAF, {0}),
    ("good", "root revoking.crl", 0, {0}),
    ("good", "root empty.crl revoking.crl", LEAF, {23}),
    ("good", "root revoking.crl empty.crl", LEAF, {23}),
    ("good", "root stale.crl", LEAF, {12}),
    ("version1", "root revoking.crl", LEAF, {3, 23}),
    ("self_signed", "self_signed", LEAF, {0}),
    ("under_middle middle", "root empty.crl", LEAF, {3}),
    ("under_middle middle", "root middle.crl revoking.crl", LEAF, {0}),
    ("under_middle middle", "root middle.crl revoking.crl", CHAIN, {23}),
    ("under_middle middle", "root middle.crl", CHAIN, {3}),
]:
    for version in VERSIONS:
        found = verdict(client_context(trust, verify_flags=flags, maximum_version=version), server_context(chain))
        assert found in expected, (chain, trust, flags, version, found)

# Host names.
for chain, host, expected in [
    ("good", "LocalHost", 0),
    ("good", "other", 62),
    ("good", "leaf", 62),
    ("good", "a.wild.test", 0),
    ("good", "a.b.wild.test", 62),
    ("good", "wild.test", 62),
    ("good", "pa.part.test", 62),
    ("good", "127.0.0.1", 0),
    ("good", "::1", 0),
    ("good", "127.0.0.2", 64),
    ("common_name", "localhost", 0),
    ("common_name", "other", 62),
    ("version1", "other", 62),
    ("self_signed", "other", 62),
]:
    found = verdict(client_context("root self_signed"), server_context(chain), host)
    assert found == expected, (chain, host, found)
assert verdict(client_context(hostname_checks_common_name=False), server_context("common_name")) == 62
assert verdict(client_context(), server_context("common_name_constrained constrained"), "outside.test")
assert verdict(client_context("constrained_root"), server_context("version1_constrained"), "outside.test")

# A client's CERT_OPTIONAL verifies too, and only a verified certificate is described.
assert verdict(client_context("", verify_mode=ssl.CERT_OPTIONAL), server_context()) == 20
client, _ = in_memory(client_context("", check_hostname=False, verify_mode=ssl.CERT_NONE), server_context("expired"))
assert client.getpeercert() == {} and client.getpeercert(True)
client, _ = in_memory(client_context(), server_context("under_middle", trust="middle"))
assert (len(client.get_unverified_chain()), len(client.get_verified_chain())) == (2, 3)
assert client.getpeercert()["issuer"] == ((("organizationName", "Test  Authority"),), (("commonName", "middle"),))

# Client certificates.
for version in VERSIONS:
    for mode in ssl.CERT_OPTIONAL, ssl.CERT_REQUIRED:
        server = server_context(trust="root", verify_mode=mode, maximum_version=version)
        for chain, expected in [
            ("for_clients", 0),
            ("version1", 0),
            ("for_servers", 26),
            ("for_crls", 26),
            ("self_signed", 18),
        ]:
            assert verdict(client_context(chain=chain), server) == expected, (version, chain)
    assert raised(ssl.SSLError, in_memory, client_context(), server).reason == "PEER_DID_NOT_RETURN_A_CERTIFICATE"
    server.verify_mode = ssl.CERT_OPTIONAL
    assert in_memory(client_context(), server)[1].getpeercert() is None

# Hashed folders are read on demand, and the environment replaces the system's store.
client = client_context("")
client.load_verify_locations(capath=FOLDER / "hashed")
assert client.get_ca_certs() == [] and verdict(client, server_context()) == 0 and len(client.get_ca_certs()) == 1
client.verify_flags = LEAF
assert verdict(client, server_context()) == 23
for file, folder, expected in [("root.pem", "absent", 0), ("absent", "hashed", 0), ("absent", ".", 20)]:
    os.environ.update(SSL_CERT_FILE=str(FOLDER / file), SSL_CERT_DIR=str(FOLDER / folder))
    assert verdict(ssl.create_default_context(), server_context()) == expected
