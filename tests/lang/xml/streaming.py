# Events come as soon as their input has, and a long token costs linear time however finely it is cut.
import pyexpat
import xml.etree.ElementTree as ET

LONG = "x" * 1000
for opening, closing in [("<![CDATA[", "]]>"), ("<!--", "-->"), ("<?p ", "?>"), ("<b c='>", "'/>")]:
    parser = ET.XMLPullParser(["end"])
    for piece in "<stream>", "<message>" + opening + LONG, "y", "y" * 10, closing + "</message>":
        parser.feed(piece)
    assert [element.tag for _, element in parser.read_events()][-1] == "message", opening

# Scanning each of these again for every piece would read 60 GB.
for opening, filler, closing in [
    ("<a><!--", ">-", " --></a>"),
    ("<a><?p ", "?x", "?></a>"),
    ("<a b='", '>"', "'/>"),
    ("<a", "bc", "/>"),
    ("<a></a", "  ", ">"),
    ("<a>&#", "00", "65;</a>"),
    ("<!DOCTYPE a SYSTEM '", ">>", "'><a/>"),
]:
    parser, ends = pyexpat.ParserCreate(), []
    parser.SetReparseDeferralEnabled(False)
    parser.EndElementHandler = ends.append
    parser.Parse(opening)
    for _ in range(25_000):
        parser.Parse(filler * 100)
    parser.Parse(closing)
    assert len(ends) == 1, opening
