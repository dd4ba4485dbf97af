"""What a row says of how its run ended."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from ...catalog.errors import Invalid
from ...catalog.manifests import RunStatus
from .names import NO_VALUE, column_key

_UNCHECKED = {"unchecked", "not_checked", "not_verified", "unverified", "untested", "not_tested"}
# The others are checked against the reference, which has nothing to be checked against.
_NO_VERDICT = {*_UNCHECKED, "skipped", "unknown", "ref", "reference", "baseline"}
FAILURES = {
    **{status.value: status for status in RunStatus if status is not RunStatus.PASSED},
    **dict.fromkeys(("failed", "fail", "failure"), RunStatus.INCOMPLETE_EVIDENCE),
    **dict.fromkeys(("incorrect", "wrong", "mismatch", "invalid"), RunStatus.INCORRECT_NUMERICAL),
    **dict.fromkeys(("error", "crash", "crashed"), RunStatus.RUNTIME_ERROR),
    **dict.fromkeys(("oom", "out_of_memory"), RunStatus.RESOURCE_EXCEEDED),
    "timed_out": RunStatus.TIMEOUT,
}
_PASSES = ("passed", "pass", "ok", "success", "correct")
_RIGHT = {*_PASSES, "true", "yes", "y", "1", "1_0", "valid", "match", "✓", "✔", "✅"}
_CROSSES = {"✗", "✘", "❌"}
_FALSE = {"false", "no", "n", "0", "0_0", *_CROSSES}
# With these names a column may hold a verdict, and with these an error's message.
_VERDICT_NAME = re.compile(
    r"(^|_)(check|checked|verif\w+|valid\w*|ok|success|pass(ed)?|correct\w*|allclose|match(es)?)$"
)
_ERROR_NAME = re.compile(r"(^|_)(err|errors?|exception|fail(ed|ure)?)(_msg|_message|_reason)?$")
_ERROR_TEXT = re.compile(r"error:|out of memory|traceback", re.IGNORECASE)
_COUNT_OF_FAILURES = re.compile(
    r"(exit|return)_?(code|status)|rc|((n|num)_)?(wrong|errors|mismatches|failures|failed)"
)
_HINT = "Or give the word for success with --passing WORD"
_NO_ERROR = {*NO_VALUE, "0", "false", "no", "ok", "success"}


class Verdict(NamedTuple):
    status: RunStatus
    checked: bool


def verdict_of(
    statuses: Iterable[str], checks: Iterable[str], errors: Iterable[str], passing: Collection[str]
) -> Verdict:
    """From the cells of the columns with the roles `status`, `correct` and `error`. The first failure counts.

    Where the user gave `passing` words, any word that is not known is a failure.
    """
    failures, checked = [], True
    for cell in statuses:
        if (key := column_key(cell)) in FAILURES:
            failures.append(FAILURES[key])
        elif key and key not in (*_PASSES, *_UNCHECKED, *passing):
            if not passing:
                raise Invalid(
                    f"the status {cell!r} should be one of {', '.join([*_PASSES, *FAILURES])}. {_HINT}."
                )
            failures.append(RunStatus.INCOMPLETE_EVIDENCE)
        checked &= key not in _UNCHECKED
    for cell in checks:
        if cell.lower() in NO_VALUE or (key := column_key(cell)) in _NO_VERDICT:
            checked = False
        elif key in passing:
            continue
        elif key in _FALSE or key in FAILURES or (passing and key not in _RIGHT):
            failures.append(RunStatus.INCORRECT_NUMERICAL)
        elif key not in _RIGHT:
            raise Invalid(
                f"{cell!r} doesn't say whether the outputs were correct. Write true or false. {_HINT}."
            )
    failures += [RunStatus.RUNTIME_ERROR for cell in errors if cell.lower() not in _NO_ERROR]
    return Verdict(failures[0] if failures else RunStatus.PASSED, checked)


def role_of_verdicts(column: str, cells: Collection[str]) -> str | None:
    """The role of an unexplained column that says that every row passed, and would say so of a failure."""
    if cells and all(column_key(cell) in _RIGHT for cell in cells) and _VERDICT_NAME.search(column):
        return "correct"
    return "error" if set(cells) == {"0"} and _COUNT_OF_FAILURES.fullmatch(column) else None


def role_of_a_failure(column: str, cell: str, *, is_number: bool) -> str | None:
    """If this cell of an unexplained column looks like a failure, the role that would take it as one."""
    key = column_key(cell)
    if _VERDICT_NAME.search(column) and (key in _FALSE or key in FAILURES):
        return "correct"
    if key in FAILURES or key in _CROSSES:
        return "status" if key in FAILURES else "correct"
    names_errors = _COUNT_OF_FAILURES.fullmatch(column) or (_ERROR_NAME.search(column) and not is_number)
    if (names_errors and cell.lower() not in _NO_ERROR) or _ERROR_TEXT.search(cell):
        return "error"
    return None
