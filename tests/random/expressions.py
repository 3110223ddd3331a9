# Random expressions give CPython's results, when constants are folded and once the code has been specialised.
from _cases import outcome, run

NUMBERS = """0 1 -1 2 7 -13 255 True False 2**31 2**53+1 2**62-1 -2**62 2**62 2**63 -2**63 2**64 10**30 -3**90
0.0 -0.0 0.5 -2.5 1e16 1e-40 1e300 5e-324 float('inf') float('nan') 2j (1.5-2j)""".split()
OTHERS = r"""None '' 'a' 'Straße' 'a,b,,c' '\ud800x' 'ǅ\x85' '12' '1_0.5' b'' b'ab' bytearray(b'a\xff') () (1,2.0,'a') []
[3,1,2] [[0],[]] {1,2} frozenset({2,3}) {} {'a':1,2:3} range(5) range(9,-4,-3)""".split()
OPERATORS = "+ - / // % & | ^ < <= == != > >= and or in".split()
FUNCTIONS = "abs ascii bin bool bytes complex float hex int len list max min repr round sorted str sum tuple - + ~".split()
METHODS = """bit_length() bit_count() as_integer_ratio() is_integer() hex() conjugate() title() swapcase() casefold() split()
split(',',1) rpartition('a') strip('a') encode() decode() count(1) index(2) find('a') center(5) zfill(4) copy()""".split()
SMALL = ["-3", "-1", "0", "1", "2", "5", "62", "64"]
INDICES = ["", "-9", "-2", "0", "1", "3", "2**70"]


def expression(depth, chance):
    if depth == 0:
        return chance.choice(NUMBERS if chance.random() < 0.7 else OTHERS)
    left, right = (expression(chance.randrange(depth), chance) for _ in range(2))
    function = chance.choice(FUNCTIONS)
    return chance.choice(
        [
            *[f"({left}) {chance.choice(OPERATORS)} ({right})"] * 4,
            f"({left}) {chance.choice(['*', '**', '<<', '>>'])} {chance.choice(SMALL)}",
            f"({chance.choice(NUMBERS)}) * ({chance.choice(NUMBERS)})",
            f"{chance.choice(['divmod', 'max', 'min'])}({left}, {right})",
            f"round({left}, {chance.choice(SMALL)})",
            f"{function}({chance.choice(OTHERS) if function == 'bytes' else left})",
            f"({left}).{chance.choice(METHODS)}",
            f"({chance.choice(OTHERS)})[{':'.join(chance.choices(INDICES, k=chance.randint(2, 3)))}]",
            f"({left}) if ({right}) else None",
        ]
    )


def line(chance):
    source = expression(3, chance)
    function = eval(f"lambda: {source}")
    return " ".join([ascii(source), *(outcome(function) for _ in range(2))])


run(line, batches=8)
