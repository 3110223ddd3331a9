# Code survives being a tree, marshal data, and the parts of a code object.
import ast
import io
import marshal
import tokenize

SOURCE = """
def outer(a, /, b=2, *rest, c=-0.0):
    try:
        return [lambda: (a, b, c, item) for item in rest][-1]()
    except IndexError:
        return f"{a!r:>{b}}", 1 << 70
"""


def check(code):
    namespace = {}
    exec(code, namespace)
    assert repr(namespace["outer"](1, 2, 3)) == "(1, 2, -0.0, 3)"
    assert namespace["outer"](1) == (" 1", 2**70)
    return namespace["outer"].__code__


code = compile(SOURCE, "<test>", "exec")
outer = check(code)
assert check(compile(ast.parse(SOURCE), "<test>", "exec")) == outer
assert check(marshal.loads(marshal.dumps(code))) == outer
assert check(code.replace(co_name="other")) == outer
assert outer.co_varnames[:4] == ("a", "b", "c", "rest")
assert max(line or 0 for _, _, line in outer.replace(co_firstlineno=102).co_lines()) == 106
assert tokenize.untokenize(tokenize.generate_tokens(io.StringIO(SOURCE).readline)) == SOURCE

cycle = [1.5, 2j, {"a": frozenset({b"b"})}, -(10**30)]
cycle.append(cycle)
copy = marshal.loads(marshal.dumps(cycle))
assert copy[:4] == cycle[:4] and copy[4] is copy

try:
    compile(ast.fix_missing_locations(ast.Expression(ast.BoolOp(ast.And(), []))), "<test>", "eval")
except ValueError as error:
    print(error)  # prints: BoolOp with less than 2 values

# The argument count follows the tag and the version.
data = marshal.dumps(code)
count_at = data.index(marshal.dumps(0, 2)[1:], 9)
try:
    marshal.loads(data[:count_at] + b"\xff\xff\xff\x7f" + data[count_at + 4 :])
except ValueError as error:
    print(error)  # prints: bad marshal data (a number in the code is out of range)
