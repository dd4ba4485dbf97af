"""A board's options, as an address spells them. Citations and the group page's form both write these."""

from collections.abc import Mapping
from datetime import date

from ...catalog.boards import AsOf, BoardOptions, Clock
from ...catalog.errors import Invalid
from ...catalog.evidence import EvidenceLevel
from ...catalog.instants import parse_instant
from .errors import BadRequest
from .parameters import choice_in, flag_in

_PARAMETERS = {
    "asOf",
    "date",
    "clock",
    "by",
    "bestPerProject",
    "evidenceAtLeast",
    "current",
    "after",
    "before",
}


def options_in(parameters: Mapping[str, str]) -> BoardOptions:
    clock = choice_in(parameters, "clock", Clock) or Clock.OBSERVED
    try:
        at = parse_instant(typed) if (typed := _instant(parameters)) else None
    except Invalid as error:
        raise BadRequest(str(error)) from None
    return BoardOptions(
        as_of=AsOf(at, clock) if at else None,
        by=parameters.get("by") or None,
        best_per_project=flag_in(parameters, "bestPerProject"),
        evidence_at_least=choice_in(parameters, "evidenceAtLeast", EvidenceLevel),
        current=flag_in(parameters, "current"),
    )


def names_a_board(parameters: Mapping[str, str]) -> bool:
    """A cursor does too, for it is a place on one board."""
    return not _PARAMETERS.isdisjoint(parameters)


def _instant(parameters: Mapping[str, str]) -> str | None:
    """The form's `date` means the end of that day. It sends `asOf` too, which holds until the date is changed."""
    as_of, picked = parameters.get("asOf"), parameters.get("date")
    if picked is None or (picked and as_of and as_of.startswith(picked)):
        return as_of
    try:
        return f"{date.fromisoformat(picked)}T23:59:59.999Z" if picked else None
    except ValueError:
        raise Invalid(f"{picked!r:.60} is not a date. Write it like 2026-08-14.") from None
