# Text that is not ASCII gives the same answers as a list of its characters, at every length.
import random
import sys

random.seed(2)
for length in (1, 2, 31, 32, 33, 85, 127, 128, 255, 256, 257, 1000):
    characters = random.choices("aé☕😀", k=length)
    text = "".join(characters)
    grown = ""
    for character in characters:
        grown += character
        assert grown[-1] == character and grown[len(grown) // 2] == characters[len(grown) // 2]
    assert len(text) == length and list(text) == characters and hash(grown) == hash(text) and {text: 1}[grown]
    assert [text[index] for index in range(-length, length)] == characters * 2
    for _ in range(60):
        cut = slice(*(random.choice([None, random.randint(-length, length)]) for _ in "ab"), random.choice([1, 2, -1, -3, 9]))
        assert text[cut] == "".join(characters[cut])
        start = random.randrange(length)
        assert text.find(characters[-1], start) == characters.index(characters[-1], start)
print("agreed")  # prints: agreed


# A name of one Latin-1 letter is the same name however it was made.
def named(é):
    return é


made = "aé".encode()[1:].decode()
print(named(**{chr(233): 1}), named(**{made: 2}), sys.intern(made) is sys.intern(chr(233)))  # prints: 1 2 True
print([ord(character) for character in "\x7f\x80\xbf\xc0\xff\u0100"])  # prints: [127, 128, 191, 192, 255, 256]
print("\xff".encode(), chr(128).isascii(), len(chr(255)))  # prints: b'\xc3\xbf' False 1

# Extended slices agree with a list's, also across the stretches in which long text is walked.
for length in 1, 2, 9, 2100, 20_000:
    letters = ["aé☕\U0001f600\ud800b"[index * index % 6] for index in range(length)] + ["é"]
    text = "".join(letters)
    for step in 2, 3, 8, 9, 1000, 2**63 - 1:
        for bounds in slice(None, None, step), slice(1, -1, step), slice(None, None, -step), slice(-2, 0, 1 - step):
            assert text[bounds] == "".join(letters[bounds]), (length, bounds)
assert "aébé"[::2].isascii()
