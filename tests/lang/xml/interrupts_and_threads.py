# Parsing and walking can be interrupted, and neither handlers nor other threads can upset them.
import pyexpat
import threading
import xml.etree.ElementTree as ET

import pyweft


def times_out(work):
    try:
        with pyweft.timeout(0.05):
            work()
    except TimeoutError:
        return True


levels = '<!ENTITY e0 "">' + "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(15))
for use in "<a>&e15;</a>", "<a b='&e15;'/>":
    parser = pyexpat.ParserCreate()
    parser.SetBillionLaughsAttackProtectionMaximumAmplification(float("inf"))
    assert times_out(lambda parser=parser, use=use: parser.Parse(f"<!DOCTYPE a [{levels}]>{use}"))

# A stop in the middle of a long token must not pass for the token's end, or for an error in it.
for opening, closing in ("<!--", "--><a/>"), ("<a b='", "'/>"), ("<a", "/>"), ("<!DOCTYPE a SYSTEM '", "'><a/>"):
    document = f"{opening}{'x' * 4_000_000}{closing}".encode()

    def parse_for_ever(document=document):
        while True:
            assert ET.fromstring(document).tag.startswith("a")

    assert times_out(parse_for_ever)

# This tree has 2 ** 60 paths.
tree = ET.Element("a")
for _ in range(60):
    below, tree = tree, ET.Element("a")
    tree.extend([below, below])
assert times_out(lambda: next(tree.iter("absent")))
assert times_out(lambda: next(tree.itertext()))

parser = pyexpat.ParserCreate()
parser.StartElementHandler = lambda *_: parser.Parse("<b/>")
try:
    parser.Parse("<a/>")
except RuntimeError as error:
    print(error)  # prints: cannot call Parse() from within a handler, or from two threads at once

root, shared, fed = ET.Element("root"), ET.XMLParser(), []
shared.feed("<a>")


def work(name):
    for number in range(300):
        kept, dropped = ET.SubElement(root, "kept"), ET.SubElement(root, "dropped")
        root.set(f"{name}-{number}", "")
        root.remove(dropped)
        assert any(element is kept for element in root.findall("kept"))
        try:
            shared.feed("<b c='d'>e</b>")
            fed.append(name)
        except RuntimeError:
            pass


threads = [threading.Thread(target=work, args=(name,)) for name in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert len(root) == len(root.findall("kept")) == len(root.attrib) == 1200
shared.feed("</a>")
assert len(shared.close()) == len(fed)

# A search must not skip a child when another thread removes an earlier one.
queue = ET.Element("queue")
queue.extend(ET.Element("done") for _ in range(3000))
last = ET.SubElement(queue, "last")
last.text = "text"


def drain():
    while len(queue) > 1:
        del queue[0]


drainer = threading.Thread(target=drain)
drainer.start()
while drainer.is_alive():
    assert (queue.find("last"), queue.findall("last"), queue.findtext("last")) == (last, [last], "text")
