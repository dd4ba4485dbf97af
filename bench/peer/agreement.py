"""Checking that the servers give the same facts, however each nests and names them."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime

_INSTANT = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|\+00:00)")


def facts_in(value: object) -> Iterator[object]:
    """A response's leaves, in order."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from facts_in(part)
    elif isinstance(value, str) and _INSTANT.fullmatch(value):
        yield datetime.fromisoformat(value)
    else:
        yield value


def disagreement(data_by_server: Mapping[str, object], expected_count: int) -> str | None:
    """The first difference, in words."""
    facts = {server: list(facts_in(data)) for server, data in data_by_server.items()}
    for server, given in facts.items():
        if len(given) != expected_count:
            return f"{server} gives {len(given)} facts, not {expected_count}"
    for number, answers in enumerate(zip(*facts.values(), strict=True), 1):
        if len(set(answers)) > 1:
            return f"fact {number} differs: {dict(zip(facts, answers, strict=True))}"
    return None
