"""Makes certificates and CRLs of any shape, even broken ones. The keys and the nonce are tiny, and protect nothing."""

import base64
import hashlib
import itertools

PRIME = 2**256 - 2**224 + 2**192 + 2**96 - 1
ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
BASE = (
    0x6B17D1F2E12C4247F8BCE6E563A440F277037D812DEB33A0F4A13945D898C296,
    0x4FE342E2FE1A7F9B8EE7EB4A7C0F9E162BCE33576B315ECECBB6406837BF51F5,
)
SERIALS = itertools.count(1)


def der(tag, *parts):
    content = b"".join(parts)
    size = len(content)
    return (
        bytes([tag, size] if size < 128 else [tag, 0x81, size] if size < 256 else [tag, 0x82, *size.to_bytes(2)])
        + content
    )


def sequence(*parts):
    return der(0x30, *parts)


def integer(number):
    return der(2, number.to_bytes(number.bit_length() // 8 + 1, signed=True))


def identifier(digits):
    return der(6, bytes.fromhex(digits))


def moment(year):
    return der(23, b"%02d0101000000Z" % (year % 100)) if year < 2050 else der(24, b"%d0101000000Z" % year)


def pem(label, content):
    return f"-----BEGIN {label}-----\n{base64.encodebytes(content).decode()}-----END {label}-----\n"


def public_point(secret):
    x, y = BASE
    for count in range(1, secret):
        rise, run = (3 * x * x - 3, 2 * y) if count == 1 else (y - BASE[1], x - BASE[0])
        slope = rise * pow(run, -1, PRIME)
        x = (slope * slope - x - BASE[0]) % PRIME
        y = (slope * (BASE[0] - x) - BASE[1]) % PRIME
    return b"\4" + x.to_bytes(32) + y.to_bytes(32)


TRUE = der(1, b"\xff")
ECDSA = sequence(identifier("2a8648ce3d040302"))
CURVE = identifier("2a8648ce3d030107")
LEAF_KEY = pem(
    "EC PRIVATE KEY",
    sequence(integer(1), der(4, (2).to_bytes(32)), der(0xA0, CURVE), der(0xA1, der(3, b"\0", public_point(2)))),
)


def extension(number, value, critical=False):
    kind = identifier(number if isinstance(number, str) else f"551d{number:02x}")
    return sequence(kind, TRUE * critical, der(4, value))


def name(common, *others):
    attributes = [("550403", 12, common), *others] if common else others
    return sequence(*(der(0x31, sequence(identifier(kind), der(tag, text))) for kind, tag, text in attributes))


def dns(*hosts):
    return b"".join(der(0x82, host) for host in hosts)


def usage(bits):
    return extension(15, der(3, bytes([(bits & -bits or 1).bit_length() - 1, bits])), True)


class Certificate:
    """Each keyword replaces one of the usual extensions, or adds one."""

    def __init__(self, subject, issuer=None, *, secret=2, version=3, years=(2020, 2120), unique=b"", **extensions):
        self.subject, self.secret, self.serial = subject, secret, next(SERIALS)
        issuer = issuer or self
        usual = {
            "key_id": extension(14, der(4, bytes([secret]))),
            "issuer_id": extension(35, sequence(der(0x80, bytes([issuer.secret])))),
        }
        listed = b"".join((usual | extensions).values()) if version == 3 or extensions else b""
        self.text = issuer.sign(
            "CERTIFICATE",
            der(0xA0, integer(version - 1)) * (version > 1),
            integer(self.serial),
            ECDSA,
            issuer.subject,
            sequence(*map(moment, years)),
            subject,
            sequence(sequence(identifier("2a8648ce3d0201"), CURVE), der(3, b"\0", public_point(secret))),
            unique,
            listed and der(0xA3, sequence(listed)),
        )

    def sign(self, label, *fields):
        signed = sequence(*fields)
        proof = (int.from_bytes(hashlib.sha256(signed).digest()) + BASE[0] * self.secret) % ORDER
        return pem(label, sequence(signed, ECDSA, der(3, b"\0", sequence(integer(BASE[0]), integer(proof)))))

    def crl(self, *revoked, years=(2020, 2120), extra=b""):
        entries = b"".join(sequence(integer(certificate.serial), moment(2020)) for certificate in revoked)
        listed = der(0xA0, sequence(extension(20, integer(1)), extra))
        return self.sign(
            "X509 CRL", integer(1), ECDSA, self.subject, *map(moment, years), entries and sequence(entries), listed
        )


def authority(label, issuer=None, secret=3, **changes):
    usual = {"basic": extension(19, sequence(TRUE), True), "usage": usage(6)} if changes.get("version", 3) == 3 else {}
    return Certificate(changes.pop("subject", name(label)), issuer, secret=secret, **usual | changes)


def leaf(issuer, **changes):
    usual = {"names": extension(17, sequence(dns(b"www.site.test")))} if changes.get("version", 3) == 3 else {}
    return Certificate(changes.pop("subject", name(b"www.site.test")), issuer, **usual | changes)
