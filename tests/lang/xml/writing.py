# Plain elements are written natively, and the others by Python code. Together they write what the Python code alone does.
import io
import random
import xml.etree.ElementTree as ET
from collections import OrderedDict

import pyweft


class Text(str):
    pass


class Shouting(ET.Element):
    def items(self):
        return [(name, value.upper()) for name, value in super().items() if isinstance(value, str)]


choose = random.Random(7).choice
NAMES = [
    "a",
    "b",
    "c",
    "{one}a",
    "{two}é",
    "{http://www.w3.org/XML/1998/namespace}lang",
    ET.QName("three", "q"),
    Text("t"),
]
TEXTS = ["", "plain", "<&>\"'\r\n\t", "é\U0001f600", "\udc80", Text("<"), "é&" * 3000]


def grow(depth):
    if choose(range(12)) == 0:
        return choose([ET.Comment, ET.PI])("<note>")
    element = choose([ET.Element] * 8 + [Shouting])(choose([*NAMES, None]))
    element.text, element.tail = choose([None] * 5 + TEXTS), choose([None] * 5 + TEXTS)
    if choose(range(10)) == 0:
        element.attrib = OrderedDict()
    for _ in range(choose(range(3))):
        element.set(choose(NAMES), choose([*TEXTS, ET.QName("four", "v")]))
    element.extend([grow(depth - 1) for _ in range(choose(range(depth + 1)))])
    return element


def written(tree):
    return ET.tostring(tree, "unicode"), ET.tostring(tree, short_empty_elements=False)


trees = [grow(4) for _ in range(40)]
natively = [written(tree) for tree in trees]
native_class, ET._NativeElement = ET._NativeElement, None
assert natively == [written(tree) for tree in trees]
ET._NativeElement = native_class

root = ET.XML('<a><b c="&lt;&#10;">1 &lt; 2</b><d/></a>')
print(ET.tostring(root, "unicode"))  # prints: <a><b c="&lt;&#10;">1 &lt; 2</b><d /></a>

print(ET.tostringlist(ET.XML("<a><b/></a>"), "unicode"))  # prints: ['<a', '>', '<b', ' />', '</a>']

# Programs replace the escaping to write CDATA.
escape, ET._escape_cdata = ET._escape_cdata, lambda text: f"<![CDATA[{text}]]>"
print(ET.tostring(root, "unicode"))  # prints: <a><b c="&lt;&#10;"><![CDATA[1 < 2]]></b><d /></a>
ET._escape_cdata = escape

root[1].set("e", 5)
try:
    ET.tostring(root)
except TypeError as error:
    print(error)  # prints: cannot serialize 5 (type int)

try:
    ET.tostring(ET.XML("<a>" * 300_000 + "</a>" * 300_000))
except RecursionError:
    print("too deep")  # prints: too deep

# This tree has 2 ** 60 paths.
tree = ET.Element("a")
for _ in range(60):
    below, tree = tree, ET.Element("a")
    tree.extend([below, below])
for work in (lambda: ET.tostring(tree), lambda: ET._serialize_xml(io.StringIO().write, tree, {"a": "a"}, None, True)):
    try:
        with pyweft.timeout(0.05):
            work()
    except TimeoutError:
        continue
    raise AssertionError("it ended")
