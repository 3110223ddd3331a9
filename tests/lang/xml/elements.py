# Element behaves as CPython's native one does.
import copy
import pickle
import xml.etree.ElementTree as ET

assert ET.Element("a", {"x": "1"}).keys() == ["x"]
assert ET.Element("a", attrib={"x": "1"}, y="2").items() == [("x", "1"), ("y", "2")]
assert ET.SubElement(ET.Element("record"), "field", tag="245", parent="p").attrib == {"tag": "245", "parent": "p"}

root = ET.fromstring("<a>1<b>2</b>3<!--c-->4<c d='e'/>5<b/></a>")
root.append(ET.Comment("unseen"))
assert list(root.itertext()) == ["1", "2", "34", "5"]
assert (root.findtext("b"), root.findtext("c"), root.findtext("z", "none")) == ("2", "", "none")
assert root.findall("b") == root[:3:2] and root.find("*[@d]") is root[1]
del root[::-2]
assert ET.tostring(root) == b"<a>1<b>2</b>34<b /></a>"

root.append(root[0])
for duplicate in copy.deepcopy(root), pickle.loads(pickle.dumps(root)):
    assert ET.tostring(duplicate) == ET.tostring(root)
    assert duplicate[0] is duplicate[2] is not root[0]
