"""Options in messages. They are written as flags, and translated to and from the API's `options`."""

import json
import re
import shlex
from collections.abc import Iterable

import orjson

# The API's name for each flag.
_SWITCHES = {"wide-operations": "wideOperations", "wide": "wide", "keep-apart": "keepApart"}
_LISTS = {"axis": "axes", "label": "labels", "column": "columns"}
_LISTS |= {name: name for name in ("ignore", "set", "passing")}
_SINGLE = {name: name for name in ("value", "source", "project", "revision", "branch", "timezone", "decimal")}
_SINGLE |= {"date-order": "dateOrder"}
_FLAG_OF = {name: flag for flag, name in (_SWITCHES | _LISTS | _SINGLE).items()}

_ARGUMENT = r"""(?:'[^'\n]*'|"'")+|[^\s,']*[^\s,.:;']"""
# Prose may follow the name of a flag that takes one value. Only what can't be a word of prose is its argument.
_FLAG = re.compile(
    rf"--({'|'.join(_SWITCHES)})\b"
    rf"|--({'|'.join([*_LISTS, *_SINGLE])})\b(?: (?!(?:names|says|sets|and|or|to|is|tells?)\b)({_ARGUMENT}))?"
)
_FLAGS = re.compile(rf"(?:{_FLAG.pattern})(?: (?:{_FLAG.pattern}))*")

_STRING = r'"(?:[^"\\]|\\.)*"'
_ITEM = re.compile(rf"({_STRING})|\{{name: ({_STRING}), value: ({_STRING})\}}")
_OPTION = re.compile(rf"(\w+): (true|{_STRING}|\[(?:(?:{_ITEM.pattern})(?:, )?)+\])")
_OPTIONS = re.compile(rf"`options\.(?P<name>\w+)`|options: \{{(?P<given>(?:{_OPTION.pattern}(?:, )?)+)\}}")


def flags(options: Iterable[tuple[str, str | None]]) -> str:
    """Options as a shell takes them. Messages name options only in this form, which `for_the_api` translates."""
    return " ".join(
        f"--{name}" if value is None else f"--{name} {shlex.quote(value)}" for name, value in options
    )


def for_the_api(message: str) -> str:
    """The message with each run of flags written as the `options` of a `DocumentInput`."""
    return _FLAGS.sub(lambda run: _as_input(_FLAG.findall(run[0])), message)


def _as_input(found: list[tuple[str, str, str]]) -> str:
    lists: dict[str, list[str]] = {}
    parts = []
    for switch, name, argument in found:
        if switch:
            parts.append(f"{_SWITCHES[switch]}: true")
            continue
        if not argument:
            return f"`options.{(_LISTS | _SINGLE)[name]}`"
        value = shlex.split(argument)[0] if argument.startswith("'") else argument
        written = orjson.dumps(value).decode()
        if name in ("set", "column"):
            key, _, assigned = (orjson.dumps(part).decode() for part in value.partition("="))
            written = f"{{name: {key}, value: {assigned}}}"
        if name in _LISTS:
            lists.setdefault(_LISTS[name], []).append(written)
        else:
            parts.append(f"{_SINGLE[name]}: {written}")
    parts += (f"{name}: [{', '.join(items)}]" for name, items in lists.items())
    return f"options: {{{', '.join(parts)}}}"


def with_flags(message: str) -> str:
    """The inverse of `for_the_api`."""
    return _OPTIONS.sub(_as_flags, message)


def _as_flags(match: re.Match[str]) -> str:
    found: list[tuple[str, str | None]] = [(match["name"], None)] if match["name"] else []
    for name, value, *_ in _OPTION.findall(match["given"] or ""):
        items = ["=".join(json.loads(part) for part in item if part) for item in _ITEM.findall(value)]
        found += [(name, item) for item in items] if items else [(name, None)]
    return flags((_FLAG_OF.get(name, name), value) for name, value in found)
