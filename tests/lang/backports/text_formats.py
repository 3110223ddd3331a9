# Settings, messages, time zone rules and XML keep their text.
import configparser
import email.message
import gettext
import io
import unittest
import xml.dom.minidom
import xml.dom.xmlbuilder
import xml.etree.ElementTree as ET
import xml.sax.saxutils
import zoneinfo._zoneinfo

for allow_no_value in (False, True):
    settings = configparser.ConfigParser(delimiters=(" ", "="), allow_no_value=allow_no_value)
    settings.read_string("[s]\nname two words\n")
    assert dict(settings["s"]) == {"name": "two words"}

assert [gettext.c2py("!n + 1")(n) for n in (0, 1)] == [2, 1]

message = email.message.EmailMessage()
message.set_content("text\n", charset="latin_1")
assert message.get_content_charset() == "iso-8859-1"
message.set_content("text\n", charset="ascii")
assert message.get_content_charset() == "us-ascii"

for rule in ("AAA", "A A3", "AAA3B B,M3.2.0,M11.1.0", "AAA3BBB,M3.2x0,M11.1.0", "AAA3BBB,J1_0,J300"):
    with unittest.TestCase().assertRaises(ValueError, msg=rule):
        zoneinfo._zoneinfo._parse_tz_str(rule)
assert zoneinfo._zoneinfo._parse_tz_str("EST5EDT,M3.2.0/2,J300").dst.tzname == "EDT"

root = ET.fromstring("<a>\xa0<b/>\xa0<b/>\xa0</a>")
ET.indent(root)
assert ET.tostring(root, encoding="unicode") == "<a>\xa0<b />\xa0<b />\xa0</a>"
assert ET.canonicalize("<a> \xa0 </a>", strip_text=True) == "<a>\xa0</a>"

document = "<!DOCTYPE a [<!ELEMENT a (b)*>]><a>\xa0<b/> </a>"
assert not xml.dom.minidom.parseString(document).documentElement.firstChild.isWhitespaceInElementContent
builder, source = xml.dom.xmlbuilder.DOMBuilder(), xml.dom.xmlbuilder.DOMInputSource()
builder.setFeature("whitespace-in-element-content", False)
source.byteStream = io.BytesIO(document.encode())
assert builder.parse(source).documentElement.toxml() == "<a>\xa0<b/></a>"

writer = xml.sax.saxutils.XMLGenerator(output := io.StringIO())
writer.startPrefixMapping("p", 'x" y="<&')
writer.startElementNS(('x" y="<&', "a"), None, {})
writer.endElementNS(('x" y="<&', "a"), None)
assert ET.fromstring(output.getvalue()).tag == '{x" y="<&}a'

# In quadratic time this would take many minutes.
wide = ET.Element("a")
wide.extend([ET.Element("b") for _ in range(50_000)])
assert wide.findall("b[2]") == [wide[1]] and wide.findall("b[last()]") == [wide[-1]]
