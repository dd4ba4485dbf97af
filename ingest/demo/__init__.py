"""The demo catalog: three real runs, and an illustrative catalog in groups of its own.

`real_runs.json` holds three run manifests from KernelIndex, of results published by NVIDIA SOL-ExecBench.
"""

import json
from importlib.resources import files

from ..files.documents import Document
from .illustrative import illustrative_export, nights_export

_PUBLISHED = "2026-08-24"


def demo_documents() -> list[Document]:
    real_runs = json.loads((files(__package__) / "real_runs.json").read_text("utf-8"))
    # As pages, the one form of a run manifest that carries its date of publication.
    pages = "".join(f"Run\n{json.dumps(run)}\nPublished {_PUBLISHED}\n" for run in real_runs)
    return [
        Document.holding("real runs", pages),
        Document.holding("illustrative runs", illustrative_export()),
        Document.holding("illustrative nights", nights_export()),
    ]
