import ast
import traceback


def outcome(source, **options):
    try:
        return ast.unparse(ast.parse(source, **options))
    except SyntaxError as error:
        return f"{error.lineno}: {error.msg}"


print(outcome("(a := 1)", feature_version=(3, 8)))  # prints: (a := 1)
print(outcome("\n(a := 1)", feature_version=(3, 7)))  # prints: 2: Assignment expressions are only supported in Python 3.8 and greater
print(outcome("def f[T = int](): 0", feature_version=(3, 12)))  # prints: 1: Type parameter defaults are only supported in Python 3.13 and greater
print(outcome("(int, *str, **dict[a, b]) -> None", mode="func_type"))  # prints: (int, str, dict[a, b]) -> None
print(outcome("(*int, str) -> None", mode="func_type"))  # prints: 1: invalid syntax
print(outcome("a = 1  # type: int", type_comments=True))  # prints: a = 1 # type: int
print(outcome("a += 1  # type: int", type_comments=True))  # prints: 1: invalid syntax
print(outcome("'doc'\n__debug__", optimize=2))  # prints: False

tree = ast.parse("__debug__")
print(ast.unparse(ast.parse(tree, optimize=1)), ast.unparse(tree))  # prints: False __debug__

for typo in ("if a:\n  b\nelif c:\n  d\nelso:\n  e", "[x for x\nin y\nof x]"):
    try:
        compile(typo, "<test>", "exec")
    except SyntaxError as error:
        print(traceback.format_exception_only(error)[-1], end="")
# prints: SyntaxError: invalid syntax. Did you mean 'else'?
# prints: SyntaxError: invalid syntax. Did you mean 'if'?
