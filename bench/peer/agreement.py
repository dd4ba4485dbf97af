"""Checking that the servers give the same facts, however each nests and names them."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import zip_longest

_INSTANT = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|\+00:00)")


def facts_in(value: object) -> Iterator[object]:
    """A response's leaves, in order. Nulls are left out, because a missing object is one null or several."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from facts_in(part)
    elif isinstance(value, str) and _INSTANT.fullmatch(value):
        yield datetime.fromisoformat(value)
    elif value is not None:
        yield value


def disagreement(data_by_server: Mapping[str, object]) -> str | None:
    """The first difference, in words."""
    facts = {server: list(facts_in(data)) for server, data in data_by_server.items()}
    for server, given in facts.items():
        if not given:
            return f"{server} gives no facts"
    for number, answers in enumerate(zip_longest(*facts.values()), 1):
        if len(set(answers)) > 1:
            return f"fact {number} differs: {dict(zip(facts, answers, strict=True))}"
    return None
