"""Turning documents into items, each by the reader that recognises it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..catalog.manifests import Manifest
from .options import ReadOptions


@dataclass(frozen=True, slots=True)
class KnownSuite:
    workload: Manifest
    operation: Manifest


@dataclass(slots=True)
class Reading:
    """What readers share during one import. `suites` is keyed by source and benchmark."""

    options: ReadOptions
    suites: dict[tuple[str, str], KnownSuite] = field(default_factory=dict)
