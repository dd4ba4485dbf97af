"""YAML 1.2 as plain data: timestamps stay strings, duplicate keys are refused, and aliases are bounded."""

import warnings
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from ..items import Place
from .documents import Document, Unreadable

DEEPEST_NESTING = 64
TOO_DEEP = f"values are nested more than {DEEPEST_NESTING} levels deep."
MOST_ALIASED_CHARACTERS = 1_000_000


class _Constructor(SafeConstructor):
    pass


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def yaml_documents(document: Document) -> Iterator[tuple[Place, Any]]:
    text = document.text(document.limits.yaml)
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    place, expansion = Place(document.name, 1), _Expansion()
    try:
        for node in yaml.compose_all(text):
            place = Place(document.name, node.start_mark.line + 1)
            expansion.measure(node)
            with warnings.catch_warnings(action="ignore"):
                value = yaml.constructor.construct_document(node)
            yield place, value
    except MarkedYAMLError as error:
        place = Place(document.name, error.problem_mark.line + 1) if error.problem_mark else place
        remedy = " Keep one of them." if isinstance(error, DuplicateKeyError) else ""
        raise Unreadable(place, f"this is not valid YAML: {error.problem!s:.200}.{remedy}") from None
    except RecursionError:
        raise Unreadable(place, TOO_DEEP) from None
    # The library lets all of these through for tags and keys that don't fit their values.
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError, OverflowError) as error:
        raise Unreadable(place, f"this is not valid YAML: {error!s:.200}") from None


class _Expansion:
    """Counts what aliases stand for without expanding them."""

    def __init__(self) -> None:
        self._measured: dict[Node, tuple[int, int]] = {}
        self._aliased = 0

    def measure(self, node: Node, depth: int = 0) -> tuple[int, int]:
        """The node's size in characters, and its height."""
        if depth > DEEPEST_NESTING:
            raise RecursionError
        if node in self._measured:
            self._aliased += self._measured[node][0]
            if self._aliased > MOST_ALIASED_CHARACTERS:
                raise ValueError(f"its aliases stand for more than {MOST_ALIASED_CHARACTERS:,} characters.")
        elif isinstance(node, ScalarNode):
            self._measured[node] = (len(node.value) + 1, 0)
        else:
            children = (
                [part for pair in node.value for part in pair]
                if isinstance(node, MappingNode)
                else node.value
            )
            parts = [self.measure(child, depth + 1) for child in children]
            self._measured[node] = (
                1 + sum(size for size, _ in parts),
                1 + max((height for _, height in parts), default=0),
            )
        if depth + self._measured[node][1] > DEEPEST_NESTING:
            raise RecursionError
        return self._measured[node]
