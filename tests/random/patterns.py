# Random and mutated regular expressions match as they do on CPython.
import re

from _cases import mutated, outcome, run

ATOMS = r"a b c ab é É . \d \w \W \s \b \B ^ $ \A \Z [ab] [^a] [a-é] [\d\s] \1 \n".split()
GROUPS = ["({})", "({})", "(?:{})", "(?={})", "(?!{})", "(?<={})", "(?<!{})", "(?>{})", "(?i:{})", "(?(1){}|b)"]
REPEATS = "* + ? *? +? ?? {2} {,2} {1,3}?".split()


def pattern(depth, chance):
    if depth == 0:
        return chance.choice(ATOMS)
    first, second = (pattern(chance.randrange(depth), chance) for _ in range(2))
    group = chance.choice(GROUPS).format(first)
    repeated = [group + chance.choice(REPEATS), chance.choice(ATOMS) + chance.choice([*REPEATS, "*+", "++"])]
    return chance.choice([first + second, first + second, f"{first}|{second}", group, *(it + second for it in repeated)])


def matches(source, flags, text):
    compiled = re.compile(source, flags)
    return [found.regs for found in compiled.finditer(text)], bool(compiled.fullmatch(text, 1)), compiled.sub("-", text)


def line(chance):
    source = pattern(4, chance)
    if chance.random() < 0.3:
        source = mutated(source, ATOMS + REPEATS + list("()[]|\\"), chance)
    flags = chance.choice([0, 0, re.IGNORECASE, re.MULTILINE | re.DOTALL, re.ASCII | re.IGNORECASE])
    text = "".join(chance.choices(chance.choice(["aab", "abcAB1 \n", "abéÉ1 "]), k=chance.randrange(10)))
    return f"{(source, int(flags), text)!a} {outcome(matches, source, flags, text)}"


run(line, batches=6)
