# A small document cannot make the parser produce a great deal, by any route. One that is merely large or deep is read.
import pyexpat
import xml.etree.ElementTree as ET

BIG = "x" * 100_000
levels = f'<!ENTITY e0 "{BIG}">' + "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))
for document in [
    f"<!DOCTYPE a [{levels}]><a>&e9;</a>",
    f"<!DOCTYPE a [{levels}]><a b='&e9;'/>",
    f"<!DOCTYPE a [{levels}<!ATTLIST a b CDATA '&e9;'>]><a/>",
    f"<!DOCTYPE a [{levels}]><a>{'&e0;' * 10_000}</a>",
    f"<!DOCTYPE a [<!ATTLIST b c CDATA '{BIG}'>]><a>{'<b/>' * 10_000}</a>",
    f"<a xmlns='{BIG}'>{''.join(f'<b{number}/>' for number in range(10_000))}</a>",
]:
    try:
        ET.fromstring(document)
    except ET.ParseError as error:
        assert error.code == pyexpat.errors.codes[pyexpat.errors.XML_ERROR_AMPLIFICATION_LIMIT_BREACH], error
    else:
        raise AssertionError(document[-60:])

DEPTH = 20_000
chain = '<!ENTITY e0 "end">' + "".join(f'<!ENTITY e{level + 1} "&e{level};">' for level in range(DEPTH))
root = ET.fromstring(f"<!DOCTYPE a [{chain}]><a b='&e{DEPTH};'>&e{DEPTH};</a>")
assert root.text == root.get("b") == "end"
assert len(list(ET.fromstring("<a>" * DEPTH + "</a>" * DEPTH).iter())) == DEPTH
assert len(ET.fromstring(f"<a {' '.join(f'b{number}=""' for number in range(DEPTH))}/>").attrib) == DEPTH
