# Odd and broken certificates and CRLs are accepted only where OpenSSL accepts them.
import ssl

from _issuing import LEAF_KEY, TRUE, authority, der, dns, extension, identifier, integer, leaf, name, sequence, usage
from _tls import file_with, in_memory

PARTIAL, STRICT = ssl.VERIFY_X509_PARTIAL_CHAIN, ssl.VERIFY_X509_STRICT
LEAF, CHAIN = ssl.VERIFY_CRL_CHECK_LEAF, ssl.VERIFY_CRL_CHECK_CHAIN
HOST, NULL = dns(b"www.site.test"), der(5)


def accepts(chain, trust, flags=0, host="www.site.test"):
    chain, trust = ("".join(getattr(item, "text", item) for item in items) for items in (chain, trust))
    client, server = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    client.verify_flags = flags
    with file_with(chain + LEAF_KEY) as presented, file_with(trust) as trusted:
        server.load_cert_chain(presented)
        client.load_verify_locations(trusted)
    try:
        in_memory(client, server, host)
    except ssl.SSLCertVerificationError:
        return False
    return True


def verdicts(flags=0, **changes):
    """The places in a chain where a certificate with these changes is accepted."""
    own, top, middle = leaf(None, **changes), authority(b"top", **changes), authority(b"middle", root, 4, **changes)
    places = {
        "leaf": ([leaf(root, **changes)], [root]),
        "own": ([own], [own]),
        "middle": ([leaf(middle), middle], [root]),
        "top": ([leaf(top)], [top]),
    }
    return " ".join(place for place, (chain, trust) in places.items() if accepts(chain, trust, flags))


def names(*items):
    return extension(17, sequence(*items))


root = authority(b"root")
assert verdicts() == verdicts(STRICT) == "leaf own middle top"
assert verdicts(again=extension(14, der(4, b"x"))) == ""
assert verdicts(key_id=extension(14, NULL)) == verdicts(issuer_id=extension(35, NULL)) == ""
assert verdicts(basic=extension(19, sequence(TRUE, integer(-1)), True)) == ""
assert verdicts(names=names(HOST, NULL)) == ""
assert verdicts(purposes=extension(37, sequence(identifier("2b06010505070301"), NULL))) == ""
assert verdicts(proxy=extension("2b0601050507010e", sequence(sequence(identifier("2b06010505071501"))))) == ""
assert verdicts(issuer_id=extension(35, sequence(der(0x82, b"\x7f\x7f\x7f")))) == ""
assert not accepts([leaf(root, issuer_id=extension(35, sequence(der(0x80, b"other"))))], [root])
assert verdicts(netscape=extension("6086480186f8420101", der(3, b"\7\x80"))) == "middle top"
assert verdicts(netscape=extension("6086480186f8420101", der(3, b"\6\x40"))) == "leaf own middle top"
assert verdicts(version=1) == "leaf own top" and verdicts(STRICT, version=1) == "leaf"
assert verdicts(STRICT, subject=name(b"")) == "own"
assert not accepts([leaf(root, basic=extension(19, sequence(integer(1))))], [root], STRICT)
assert not accepts([leaf(root, issuer_id=extension(35, sequence(der(0x82, bytes([root.serial])))))], [root], STRICT)

# A wildcard's domain is made of ordinary labels.
for domain, is_valid in ("a-b.test", True), ("a_b.test", False), ("-a.test", False), ("a.test.", False):
    assert accepts([leaf(root, names=names(dns(b"*." + domain.encode())))], [root], host="x." + domain) == is_valid

# Name constraints cover the subject too.
limited = authority(
    b"limited",
    limits=extension(30, sequence(der(0xA0, sequence(dns(b"site.test")), sequence(der(0x81, b"site.test")))), True),
)
for domain, is_inside in (b"site.test", True), (b"website.test", False):
    mailbox = leaf(limited, subject=name(b"x", ("2a864886f70d010901", 22, b"a@" + domain)))
    machine = leaf(limited, subject=name(b"a." + domain), names=names(der(0x87, bytes([127, 0, 0, 1]))))
    assert accepts([mailbox], [limited]) == accepts([machine], [limited], host="127.0.0.1") == is_inside

# A CRL vouches for a certificate only if it is current, covers it, and comes from a key that may sign CRLs.
good, future = leaf(root), root.crl(years=(2100, 2120))
point = extension(28, sequence(der(0xA0, der(0xA0, der(0x86, b"http://site.test/1.crl")))), True)
assert accepts([good], [root, root.crl()], CHAIN) and accepts([good], [root, root.crl(), future], LEAF)
for lists in (
    [future],
    [root.crl(good), future],
    [root.crl(good), root.crl()],
    [root.crl(extra=point)],
    [root.crl(extra=extension(35, sequence(der(0x80, b"other"))))],
):
    assert not accepts([good], [root, *lists], LEAF)
unfit, middle = authority(b"root", usage=usage(4)), authority(b"middle", root, 4)
assert accepts([good], [unfit]) and not accepts([good], [unfit, unfit.crl()], LEAF)
assert not accepts([leaf(middle)], [middle, root, middle.crl(), root.crl(middle)], CHAIN | PARTIAL)
