# A document means the same however it is saved or cut up, and a bad one is refused in its place.
import plistlib
import xml.dom.minidom
import xml.etree.ElementTree as ET

document = """<?xml version="1.0" encoding="%s"?>
<!DOCTYPE a [<!ENTITY who "<b>é</b>"><!ATTLIST a size CDATA "1">]>
<a xmlns:n="urn:n" n:k="x&#10;y
z">one
&who;&lt;<![CDATA[&]]><!-- unseen --><n:c/></a>"""
expected = '<a xmlns:ns0="urn:n" ns0:k="x&#10;y z" size="1">one\n<b>é</b>&lt;&amp;<ns0:c /></a>'
for name, encoding in [("utf-8", "utf-8"), ("utf-8", "utf-8-sig"), ("utf-16", "utf-16"), ("iso-8859-1", "latin-1")]:
    for ending in "\n", "\r\n":
        saved = (document % name).replace("\n", ending).encode(encoding)
        for pieces in [saved], [bytes([byte]) for byte in saved]:
            assert ET.tostring(ET.fromstringlist(pieces), "unicode") == expected, (encoding, ending, len(pieces))

for bad in "", "<a>\n <b></a>", "<a b='1' b='2'/>", "<a>&x;</a>", "<a/><a/>", "<a>\x01</a>", "<p:a/>", "<a b":
    try:
        ET.fromstring(bad)
    except ET.ParseError as error:
        print(error)
# prints: no element found: line 1, column 0
# prints: mismatched tag: line 2, column 6
# prints: duplicate attribute: line 1, column 9
# prints: undefined entity: line 1, column 3
# prints: junk after document element: line 1, column 4
# prints: not well-formed (invalid token): line 1, column 3
# prints: unbound prefix: line 1, column 0
# prints: unclosed token: line 1, column 0

levels = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(6))
try:
    ET.fromstring(f'<!DOCTYPE a [<!ENTITY e0 "{"x" * 10_000}">{levels}]><a>&e6;</a>')
except ET.ParseError as error:
    print(error.code)  # prints: 43

print(xml.dom.minidom.parseString("<a>b<?c d?></a>").documentElement.toxml())  # prints: <a>b<?c d?></a>
print(plistlib.loads(plistlib.dumps({"a": [1, "<"]})))  # prints: {'a': [1, '<']}
