"""The arguments of every `citation` field."""

from datetime import datetime
from typing import Annotated, TypeAlias

from ...catalog.citations import CitationFormat
from ..describing import argument

Style: TypeAlias = Annotated[CitationFormat, argument("How to write it.")]
AccessedAt: TypeAlias = Annotated[datetime | None, argument("The access date to print. Today unless given.")]
