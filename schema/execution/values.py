"""Refusing the values that PostgreSQL, JSON or Python could not carry, wherever the client put them."""

import math
from typing import Any

from .errors import Code, RequestError
from .limits import MAX_NESTING, MAX_NUMBER_LENGTH, MAX_VARIABLE_VALUES

_TOO_LARGE = 10**MAX_NUMBER_LENGTH


def fault_of_text(text: str) -> str | None:
    if "\0" in text:
        return "a NUL character"
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return "a lone surrogate, which is not a Unicode character"
    return None


def fault_of_number(literal: str) -> str | None:
    if len(literal) > MAX_NUMBER_LENGTH:
        return f"a number of more than {MAX_NUMBER_LENGTH} digits"
    return None if math.isfinite(float(literal)) else "a number that is not finite"


def check_variables(variables: dict[str, Any]) -> None:
    if fault := _fault_of_variables(variables):
        raise RequestError(Code.BAD_USER_INPUT, f"The variables hold {fault}.")


def _fault_of_variables(variables: dict[str, Any]) -> str | None:
    level: list[Any] = [variables]
    room = MAX_VARIABLE_VALUES
    for _ in range(MAX_NESTING):
        below: list[Any] = []
        for value in level:
            if isinstance(value, dict | list):
                room -= len(value)
                if room < 0:
                    return f"more than {MAX_VARIABLE_VALUES:,} values"
                below += [*value, *value.values()] if isinstance(value, dict) else value
            elif fault := _fault_of_scalar(value):
                return fault
        if not below:
            return None
        level = below
    return f"values nested more than {MAX_NESTING} deep"


def _fault_of_scalar(value: object) -> str | None:
    if isinstance(value, str):
        return fault_of_text(value)
    if isinstance(value, float):
        return fault_of_number(repr(value))
    if isinstance(value, int) and abs(value) >= _TOO_LARGE:
        return fault_of_number(str(_TOO_LARGE))  # Python refuses to print the longest integers.
    return None
