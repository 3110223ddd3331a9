"""What `compile` does only for trees that it hands back: older grammars, optimising, and function type comments."""

import ast

import _syntax

# The version of Python 3 that brought each kind of node, and how an error names it.
_INTRODUCED = {
    ast.AsyncFunctionDef: (5, "Async functions are"),
    ast.AsyncFor: (5, "Async for loops are"),
    ast.AsyncWith: (5, "Async with statements are"),
    ast.Await: (5, "Await expressions are"),
    ast.AnnAssign: (6, "Variable annotation syntax is"),
    ast.NamedExpr: (8, "Assignment expressions are"),
    ast.Match: (10, "Pattern matching is"),
    ast.TryStar: (11, "Except* expressions are"),
    ast.TypeAlias: (12, "Type statement is"),
    ast.TemplateStr: (14, "t-strings are"),
}


def _start(node: ast.AST) -> tuple[int, int]:
    return node.lineno, node.col_offset  # type: ignore[attr-defined]


def _requirement(node: ast.AST, source: str) -> tuple[int, str]:
    match node:
        case ast.BinOp(op=ast.MatMult()) | ast.AugAssign(op=ast.MatMult()):
            return 5, "The '@' operator is"
        case ast.AST(generators=clauses) if any(clause.is_async for clause in clauses):  # type: ignore[misc]
            return 6, "Async comprehensions are"
        case ast.Constant(int() | float() | complex()) if "_" in (ast.get_source_segment(source, node) or ""):
            return 6, "Underscores in numeric literals are"
        case ast.AST(args=ast.arguments(posonlyargs=[_, *_])):  # type: ignore[misc]
            return 8, "Positional-only parameters are"
        case ast.type_param(default_value=default):  # type: ignore[misc]
            return (13, "Type parameter defaults are") if default else (12, "Type parameter lists are")
        case ast.ExceptHandler(type=ast.Tuple([first, *_]) as classes) if _start(first) == _start(classes):
            return 14, "except expressions without parentheses are"
    return _INTRODUCED.get(type(node), (0, ""))


def check_version(tree: ast.AST, minor: int, source: str, file_name: str) -> None:
    """Refuse syntax that is newer than Python 3.`minor`."""
    for node in ast.walk(tree):
        # Finding a number's text is slow, and only the oldest grammars need it.
        if minor >= 6 and isinstance(node, ast.Constant):
            continue
        needed, subject = _requirement(node, source)
        if needed > minor:
            line, column = _start(node)
            place = (file_name, line, column + 1, source.splitlines()[line - 1])
            raise SyntaxError(f"{subject} only supported in Python 3.{needed} and greater", place)


def _drop_docstring(body: list[ast.stmt]) -> None:
    match body:
        case [ast.Expr(ast.Constant(str())) as only]:
            line, column = _start(only)
            body[0] = ast.Pass(lineno=line, col_offset=column, end_lineno=line, end_col_offset=column + len("pass"))
        case [ast.Expr(ast.Constant(str())), *_]:
            del body[0]
            # A string that is now first must not pass for the docstring.
            match body[0]:
                case ast.Expr(ast.Constant(str()) as text) as first:
                    first.value = ast.copy_location(ast.JoinedStr([text]), first)


def _folded(node: object, parent: ast.AST, level: int) -> object:
    match node:
        case ast.Name("__debug__", ast.Load()):
            return ast.copy_location(ast.Constant(level == 0), node)
        case ast.UnaryOp() | ast.BinOp() if isinstance(parent, ast.pattern):
            return ast.copy_location(ast.Constant(ast.literal_eval(node)), node)
    return node


def optimize(tree: ast.AST, level: int, folds: bool) -> None:
    """Drop docstrings at level 2. With `folds`, work out `__debug__` and the numbers in patterns."""
    for node in ast.walk(tree):
        if level >= 2 and isinstance(node, (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)):
            _drop_docstring(node.body)
        for name, field in ast.iter_fields(node) if folds else ():
            if isinstance(field, list):
                field[:] = [_folded(item, node, level) for item in field]
            else:
                setattr(node, name, _folded(field, node, level))


def parse_function_type(source: str, file_name: str) -> ast.FunctionType:
    """Parse `(a, *b) -> c` as `[a,  b] ,  c`, in which every expression has the same position."""
    invalid = SyntaxError("invalid syntax", (file_name, 1, 1, source))
    tokens = [(source[start:end], start) for kind, start, end in _syntax.tokens(source, False)[0] if kind != "NL"]
    words, letters = [word for word, _ in tokens], list(source)
    if words[:1] != ["("] or "->" not in words or words[(arrow := words.index("->")) - 1] != ")":
        raise invalid
    stars, depth = [], 0
    for previous, (word, start) in zip(words, tokens[1 : arrow - 1]):
        if depth == 0 and previous in ("(", ","):
            stars.append(len(word) if word in ("*", "**") else 0)
            letters[start : start + stars[-1]] = " " * stars[-1]
        depth += (word in ("(", "[", "{")) - (word in (")", "]", "}"))
    if stars != sorted(stars) or stars.count(1) > 1 or stars.count(2) > 1 or words[arrow - 2] == ",":
        raise invalid
    for index, replacement in ((0, "["), (arrow - 1, "]"), (arrow, ", ")):
        start = tokens[index][1]
        letters[start : start + len(replacement)] = replacement
    match ast.parse("".join(letters), file_name, "eval").body:
        case ast.Tuple([ast.List(parameters), result]):
            return ast.FunctionType(parameters, result)
    raise invalid
