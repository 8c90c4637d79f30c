"""The left side of a formula such as `exponential(A) * exponential(B) => ...`, as a pattern."""

import ast

from hloexplorer.errors import HloError
from hloexplorer.rewrite.patterns import ANY, Pattern, all_equal, constant, op, var

_OPERATORS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}


def pattern_of(formula: str) -> Pattern:
    left = " ".join(formula.partition("=>")[0].split())
    try:
        tree = ast.parse(f"({left})", mode="eval").body
    except (SyntaxError, ValueError):
        raise HloError(
            f"Cannot read the pattern '{left}'. Write it as Python: add(A, B)."
        ) from None
    pattern = _pattern(tree)
    if not pattern.op_count:
        raise HloError(f"The pattern '{left}' names no op, so it would match everything.")
    return pattern


def part_names(pattern: Pattern) -> set[str]:
    return {pattern.name}.union(*map(part_names, pattern.operands)) - {""}


def opcodes_in(pattern: Pattern) -> list[str]:
    return [
        *sorted(pattern.opcodes or ()),
        *(n for each in pattern.operands for n in opcodes_in(each)),
    ]


def _pattern(tree: ast.expr) -> Pattern:
    match tree:
        case ast.Name(name):
            return ANY if name == "_" else var(name.lower())
        case ast.Constant(int(number) | float(number)):
            return all_equal(number, "")
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
            return all_equal(-number, "")
        case ast.UnaryOp(ast.USub(), operand):
            return op("negate", _pattern(operand))
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return op(_OPERATORS[type(operator)], _pattern(left), _pattern(right))
        case ast.NamedExpr(ast.Name(name), value):
            return _pattern(value).named(name.lower())
        case ast.Call(ast.Name("constant"), [ast.Name(name)], []):
            return constant(name.lower())
        case ast.Call(ast.Name(opcode), operands, []):
            return op(opcode.rstrip("_").replace("_", "-"), *map(_pattern, operands))
    raise HloError(
        f"A pattern cannot hold '{ast.unparse(tree)}'. "
        "It is made of names, numbers, + - * /, opcode(operands) and (name := part)."
    )
