"""Citations, as text, BibTeX and CSL-JSON."""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import Enum

import orjson

from .digests import hex_of

# The author of what has no other: a ranking, or a run whose publisher is not known.
CATALOG = "kernelrank"
# Braces are spelled out because BibTeX counts even escaped ones.
_LATEX = {
    "\\": r"\textbackslash{}",
    "{": r"\textbraceleft{}",
    "}": r"\textbraceright{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    **{char: "\\" + char for char in "#$%&_"},
}


class CitationFormat(Enum):
    TEXT = "text"
    BIBTEX = "bibtex"
    CSL_JSON = "csl_json"


@dataclass(frozen=True, slots=True)
class Citation:
    title: str
    source: str
    claim: str
    url: str
    digest: str
    issued: datetime
    accessed: datetime

    def written_as(self, style: CitationFormat) -> str:
        if style is CitationFormat.BIBTEX:
            return self._bibtex()
        if style is CitationFormat.CSL_JSON:
            return self._csl_json()
        parts = (
            self.title,
            self.source,
            self.claim,
            f"{self.url} ({self.digest})",
            f"Accessed {self.accessed.date()}.",
        )
        return _one_line(". ".join(parts))

    @property
    def _key(self) -> str:
        return f"kernelrank-{hex_of(self.digest)[:16]}"

    def _bibtex(self) -> str:
        fields = {
            "title": f"{{{_latex(self.title)}}}",
            "author": f"{{{_latex(self.source)}}}",
            "year": str(self.issued.year),
            "note": _latex(f"{self.claim}. {self.digest}"),
            "url": self.url,
            "urldate": str(self.accessed.date()),
        }
        return (
            f"@misc{{{self._key},\n"
            + "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
            + "}"
        )

    def _csl_json(self) -> str:
        item = {
            "id": self._key,
            "type": "dataset",
            "title": self.title,
            "publisher": self.source,
            "note": f"{self.claim}. {self.digest}",
            "URL": self.url,
            "issued": {"date-parts": [self.issued.timetuple()[:3]]},
            "accessed": {"date-parts": [self.accessed.timetuple()[:3]]},
        }
        return orjson.dumps(item).decode()


def _one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text)


def _latex(text: str) -> str:
    return "".join(_LATEX.get(char, char) for char in _one_line(text))
