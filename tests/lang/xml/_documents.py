"""Seeded damage to sample documents, and a record of what pyexpat makes of them."""

import pyexpat

SAMPLES = [
    '<?xml version="1.0" encoding="ENCODING" standalone="no"?>\n<!-- c -->\r\n<?p d?><a b="1" c=\'&lt;&#65;\t\r\n\'>é]]\r\n</a>\n',
    '<a xmlns="u" xmlns:p="v" p:b="1" xml:c="2"><p:d xmlns:p="w" xmlns:q="w" p:e="" q:f=""/><g xmlns=""/></a><?z?>',
    "<a>x<![CDATA[<&]]]\n\r]]>&amp;&#x10000;<b/><!--\r\n--><?p\r\nq\r?></a >",
    """<!DOCTYPE a [<!ENTITY e "<b c='&f;'>&f;</b>"><!ENTITY f "x&#13;&#38;#60; y"><!ENTITY g SYSTEM "general">]>
    <a d="&f;">&e;&g;</a>""",
    """<!DOCTYPE a [<!ATTLIST a b CDATA "1" c (x|1|y) #FIXED ' x ' d NOTATION (n|m) #IMPLIED e IDREFS #REQUIRED
    xmlns:p CDATA "u" p:f NMTOKEN "z"><!NOTATION n PUBLIC " a  b "><!NOTATION m SYSTEM "s">]><a e=" i  j "/>""",
    "<!DOCTYPE p:a [<!ELEMENT a (b?,(c|d+)*,e)+><!ELEMENT b (#PCDATA|c|d)*><!ELEMENT c EMPTY><!ELEMENT d (#PCDATA)>] ><a/>",
    """<!DOCTYPE a PUBLIC "p" "subset" [<!ENTITY % p "<!ENTITY e 'v'>"> %p; <!ENTITY % q SYSTEM "parameter">%q;
    <!ENTITY u PUBLIC "p" "s" NDATA n><!--c--><?p?>]><a b="&e;&h;">&e;&h;&i;&j;</a>""",
    "<?xml version='1.0' standalone='yes'?><!DOCTYPE a SYSTEM 'subset' [<!ENTITY % p '<!--c-->'>%p;<!ENTITY e 'v'>]><a>&e;</a>",
]
EXTERNAL = {
    "general": '<?xml encoding="utf-8"?>t<b/>&f;',
    "parameter": '<!ENTITY h "w">',
    "value": "included",
    "subset": """<!ENTITY % t "CDATA"><!ENTITY % v SYSTEM "value"><![INCLUDE[<!ATTLIST a k %t; "d">]]>
    <![IGNORE[ <![ x ]]> ]]><!ENTITY i "%t;-%v;">""",
}
FRAGMENTS = [*"<>/&;%#\"'=[]()|,*+?!-: \n\r\tax1.\0é\u201c\u0300\ufffe", "]]>", "--", "<a>", "</a>", "&e;", "&f;", "%p;", "xmlns", "xml", "&#0;"]
HANDLERS = [name for name in dir(pyexpat.XMLParserType) if name.endswith("Handler") and name != "DefaultHandler"]


def damaged(text, random):
    for _ in range(random.choice([0, 1, 1, 1, 2, 3])):
        at, other = random.randrange(len(text) + 1), random.randrange(len(text) + 1)
        inserted = random.choice([random.choice(FRAGMENTS), random.choice(FRAGMENTS), "", text[other : other + 12]])
        text = text[:at] + inserted + text[at + random.choice([0, 0, 0, 1, 1, 1, 5, 999]) :]
    return text


def case(random):
    """A document's bytes, its external entities, and a separator for namespaces."""
    encoding = random.choice(["utf-8"] * 5 + ["utf-16", "utf-16le", "iso-8859-1", "cp1252"])
    text, external = random.choice(SAMPLES).replace("ENCODING", encoding), dict(EXTERNAL)
    if "SYSTEM" in text and random.random() < 0.5:
        external = {name: damaged(entity, random) for name, entity in external.items()}
    else:
        text = damaged(text, random)
    return text.encode(encoding, "replace"), external, random.choice([None, "|"])


def record(pieces, external, separator, handlers=HANDLERS):
    """The events, with adjacent text joined, and then the error if there is one."""
    events = []

    def note(name, *args):
        if name in ("CharacterDataHandler", "DefaultHandlerExpand") and events and events[-1][0] == name:
            args = (events.pop()[1] + args[0],)
        events.append((name, *args))
        return 1

    def parse(parser, pieces):
        def read(context, base, system, public):
            note("ExternalEntityRefHandler", base, system, public)
            if system in external:
                parse(parser.ExternalEntityParserCreate(context), [external[system].encode()])
            return 1

        for name in handlers:
            setattr(parser, name, read if name == "ExternalEntityRefHandler" else lambda *args, name=name: note(name, *args))
        for piece in pieces:
            parser.Parse(piece)
        parser.Parse(b"", True)

    parser = pyexpat.ParserCreate(namespace_separator=separator)
    parser.SetParamEntityParsing(pyexpat.XML_PARAM_ENTITY_PARSING_ALWAYS)
    try:
        parse(parser, pieces)
    except pyexpat.ExpatError as error:
        return events, str(error)
    except (LookupError, ValueError) as error:
        return events, type(error).__name__
    return events, None
