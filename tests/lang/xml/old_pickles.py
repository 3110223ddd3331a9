# Elements that release 0.1.0 pickled, with protocols 0 and 2, still load. Its Element was written in Python.
import pickle
import xml.etree.ElementTree as ET


class Note(ET.Element):
    pass


PICKLES = [
    (
        b'ccopy_reg\n_reconstructor\np0\n(cxml.etree.ElementTree\nElement\np1\nc'
        b'__builtin__\nobject\np2\nNtp3\nRp4\n(dp5\nVtag\np6\nVa\np7\nsVattrib\np8\n(d'
        b'p9\nVb\np10\nVc\np11\nssV_children\np12\n(lp13\ng0\n(g1\ng2\nNtp14\nRp15\n(dp'
        b'16\ng6\nVe\np17\nsg8\n(dp18\nsg12\n(lp19\nsVtail\np20\nVf\np21\nsbag0\n(c__ma'
        b'in__\nNote\np22\ng2\nNtp23\nRp24\n(dp25\ng6\nVn\np26\nsg8\n(dp27\nsg12\n(lp28'
        b'\nsVauthor\np29\nVg\np30\nsbasVtext\np31\nVd\np32\nsb.'
    ),
    (
        b'\x80\x02cxml.etree.ElementTree\nElement\nq\x00)\x81q\x01}q\x02(X\x03\x00\x00\x00tagq\x03X\x01\x00\x00\x00aq\x04X\x06\x00'
        b'\x00\x00attribq\x05}q\x06X\x01\x00\x00\x00bq\x07X\x01\x00\x00\x00cq\x08sX\t\x00\x00\x00_childrenq\t]q\n(h\x00)\x81q\x0b}q\x0c(h\x03X\x01'
        b'\x00\x00\x00eq\rh\x05}q\x0eh\t]q\x0fX\x04\x00\x00\x00tailq\x10X\x01\x00\x00\x00fq\x11ubc__main__\nNote\nq\x12)\x81q\x13}q\x14(h\x03'
        b'X\x01\x00\x00\x00nq\x15h\x05}q\x16h\t]q\x17X\x06\x00\x00\x00authorq\x18X\x01\x00\x00\x00gq\x19ubeX\x04\x00\x00\x00textq\x1aX\x01\x00\x00\x00dq\x1bub.'
    ),
]
for stored in PICKLES:
    root = pickle.loads(stored)
    assert ET.tostring(root) == b'<a b="c">d<e />f<n /></a>'
    assert (type(root), type(root[1]), root[1].author) == (ET.Element, Note, "g")

# That Element also took any attribute. It survives being stored again.
marked = pickle.loads(b'\x80\x02cxml.etree.ElementTree\nElement\nq\x00)\x81q\x01}q\x02(X\x03\x00\x00\x00tagq\x03X\x01\x00\x00\x00aq\x04X\x06\x00\x00\x00attribq\x05}q\x06X\t\x00\x00\x00_childrenq\x07]q\x08X\x04\x00\x00\x00lineq\tK\x07ub.')
print(marked.tag, pickle.loads(pickle.dumps(marked)).line)  # prints: a 7


# A subclass may guard its attributes, keep them in slots, or restore the whole state itself.
class Frozen(ET.Element):
    @property
    def size(self):
        return self.__dict__["size"]


class Restoring(ET.Element):
    def __setstate__(self, state):
        self.__dict__.update(state)


class Assigning(ET.Element):
    def __setstate__(self, state):
        for name, value in state.items():
            setattr(self, name, value)


class Slotted(ET.Element):
    __slots__ = ("size",)


SUBCLASSES = bytes.fromhex(
    "80049579010000000000005d94288c085f5f6d61696e5f5f948c0646726f7a656e9493942981947d94288c03746167948c0161948c0661"
    "7474726962947d948c0162948c016394738c095f6368696c6472656e945d948c15786d6c2e65747265652e456c656d656e745472656594"
    "8c07456c656d656e749493942981947d942868068c01659468087d94680c5d947562618c0474657874948c0164948c0473697a65944b03"
    "756268018c09526573746f72696e679493942981947d94286806680768087d94680a680b73680c5d9468102981947d9428680668136808"
    "7d94680c5d947562616816681768184b03756268018c0941737369676e696e679493942981947d94286806680768087d94680a680b7368"
    "0c5d9468102981947d94286806681368087d94680c5d947562616816681768184b03756268018c07536c6f747465649493942981947d94"
    "286806680768087d94680a680b73680c5d9468102981947d94286806681368087d94680c5d9475626168166817757d9468184b03738694"
    "62652e"
)
for element in pickle.loads(SUBCLASSES):
    assert (ET.tostring(element), element.size) == (b'<a b="c">d<e /></a>', 3), type(element)
    again = pickle.loads(pickle.dumps(element))
    assert (ET.tostring(again), again.size) == (ET.tostring(element), 3), type(element)
