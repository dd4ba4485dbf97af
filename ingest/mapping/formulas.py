"""The size of a derived axis, such as `(width + 2 * padding) // stride`."""

import ast
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from ...catalog.errors import Invalid

_OPERATORS: dict[type[ast.operator], Callable[[Fraction, Fraction], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}


def evaluate(formula: str, size_of: Callable[[str], int]) -> int:
    def value(node: ast.expr) -> Fraction:
        match node:
            case ast.Constant(value=int(number)):
                return Fraction(number)
            case ast.Name(id=name):
                return Fraction(size_of(name))
            case ast.UnaryOp(op=ast.USub()):
                return -value(node.operand)
            case ast.BinOp(op=ast.Pow()) if (power := value(node.right)) in range(64):
                return bounded(value(node.left) ** int(power))
            case ast.BinOp(op=sign) if type(sign) in _OPERATORS:
                return bounded(Fraction(_OPERATORS[type(sign)](value(node.left), value(node.right))))
        raise SyntaxError

    def bounded(number: Fraction) -> Fraction:
        if max(abs(number.numerator), number.denominator) >= 2**63:
            raise OverflowError
        return number

    try:
        size = value(ast.parse(formula.strip(), mode="eval").body)
    except SyntaxError:
        raise Invalid(f"the definition's formula {formula!r} is not arithmetic over its axes.") from None
    except ArithmeticError:
        raise Invalid(f"the definition's formula {formula!r} divides by zero or overflows here.") from None
    if size.denominator != 1:
        raise Invalid(f"the definition's formula {formula!r} gives {size}, which is not a whole number.")
    return int(size)
