# Malformed documents are refused with Expat's messages and positions.
import xml.etree.ElementTree as ET


def refuse(document):
    try:
        ET.fromstring(document)
    except ET.ParseError as error:
        print(error)


refuse('<\u201ca\u201d/>')
# prints: not well-formed (invalid token): line 1, column 1
refuse('<a\u3000b/>')
# prints: not well-formed (invalid token): line 1, column 2
refuse('<a>\ufffe</a>')
# prints: not well-formed (invalid token): line 1, column 3
refuse(b'<a>\xff</a>')
# prints: not well-formed (invalid token): line 1, column 3
refuse(b'<a>\xe2\x82')
# prints: partial character: line 1, column 3
refuse('<a>]]></a>')
# prints: not well-formed (invalid token): line 1, column 5
refuse('<a>&#0;</a>')
# prints: reference to invalid character number: line 1, column 3
refuse('<a><!-- -- --></a>')
# prints: not well-formed (invalid token): line 1, column 10
refuse('<a><![CDATA[x')
# prints: unclosed CDATA section: line 1, column 13
refuse(" <?xml version='1.0'?><a/>")
# prints: XML or text declaration not at start of entity: line 1, column 1
refuse("<?xml version='2.0'?><a/>")
# prints: XML declaration not well-formed: line 1, column 15
refuse(b"<?xml version='1.0' encoding='utf-16'?><a/>")
# prints: encoding specified in XML declaration is incorrect: line 1, column 30
refuse('<a xmlns:="u"/>')
# prints: not well-formed (invalid token): line 1, column 9
refuse('<a xmlns:p="u"><p:1/></a>')
# prints: not well-formed (invalid token): line 1, column 18
refuse('<a xmlns:p=""/>')
# prints: must not undeclare prefix: line 1, column 0
refuse('<a xmlns:p="u" xmlns:q="u" p:b="" q:b=""/>')
# prints: duplicate attribute: line 1, column 0
refuse('<a xmlns="u}"/>')
# prints: syntax error: line 1, column 0
refuse('<!DOCTYPE a PUBLIC "x"><a/>')
# prints: syntax error: line 1, column 22
refuse('<!DOCTYPE a PUBLIC "{" ""><a/>')
# prints: illegal character(s) in public id: line 1, column 20
refuse('<!DOCTYPE a [<!ELEMENT a (b,c|d)>]><a/>')
# prints: syntax error: line 1, column 29
refuse('<!DOCTYPE a [<!ENTITY e "&e;">]><a>&e;</a>')
# prints: recursive entity reference: line 1, column 35
refuse('<!DOCTYPE a [<!ENTITY e "<b>">]><a>&e;</b></a>')
# prints: asynchronous entity: line 1, column 35
refuse('<!DOCTYPE a [<!ENTITY e "%p;">]><a/>')
# prints: illegal parameter entity reference: line 1, column 25
refuse('<!DOCTYPE a [<!ENTITY e SYSTEM "f">]><a b="&e;"/>')
# prints: reference to external entity in attribute: line 1, column 43
refuse('<!DOCTYPE a [<!ENTITY e SYSTEM "f">]><a>&e;</a>')
# prints: undefined entity &e;: line 1, column 40
