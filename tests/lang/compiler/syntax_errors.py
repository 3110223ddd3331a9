def fault(source):
    try:
        compile(source, "<test>", "exec")
    except SyntaxError as error:
        return f"{type(error).__name__} {error.lineno}:{error.offset} {error.msg}"


print(fault("f(a b)"))  # prints: SyntaxError 1:3 invalid syntax. Perhaps you forgot a comma?
print(fault("if x\n  pass"))  # prints: SyntaxError 1:5 expected ':'
print(fault("é = (1,\n2"))  # prints: SyntaxError 1:5 '(' was never closed
print(fault("if x:\npass"))  # prints: IndentationError 2:1 expected an indented block after 'if' statement on line 1
print(fault("if x:\n\ta\n        b"))  # prints: TabError 3:1 inconsistent use of tabs and spaces in indentation
print(fault("f'{x!}'"))  # prints: SyntaxError 1:6 f-string: missing conversion character
print(fault("0x"))  # prints: SyntaxError 1:2 invalid hexadecimal literal
print(fault("def f(a, a): pass"))  # prints: SyntaxError 1:10 duplicate argument 'a' in function definition
print(fault("x = *a"))  # prints: SyntaxError 1:5 can't use starred expression here
print(fault("(" * 1000))  # prints: SyntaxError 1:201 too many nested parentheses
print(fault(b"# coding: none\n"))  # prints: SyntaxError 0:-1 unknown encoding: none
print(fault("a\0"))  # prints: SyntaxError None:None source code string cannot contain null bytes
assert fault("match a:\n case -0 ** 1: pass").endswith("invalid syntax")

# The parser underneath would accept each of these.
for pattern in "[*a b]", "[a b]", "A(b=(*c))", "A((b)=1)", "(A)(b)", "1 + (2j)", "_.a", "(*a)", "{**_}":
    assert fault(f"match x:\n case {pattern}: pass"), pattern
for source in "((a) := 1)", "[*(a) or b]", "def f(): yield, a", "def f(): yield or a", "match *a:\n case b: pass":
    assert fault(source), source
assert fault("match x:\n case A(_=1) | (*_,): pass") is None
try:
    fault("\uff2e\uff4f\uff4e\uff45 = 1")
except ValueError as error:
    print(error)  # prints: identifier field can't represent 'None' constant
