"""Listing a project's implementations, and an implementation's runs."""

from . import runs
from .paging import Key, Listing

OF_PROJECT = Listing(
    "implementations",
    "i.*",
    "implementations i",
    (Key("lower(coalesce(i.name, ''))", "text"), Key("i.id", "integer")),
    ("i.project_id = (SELECT id FROM projects WHERE slug = parent.key)",),
)
RUNS = runs.newest_where("r.implementation_id = (SELECT id FROM implementations WHERE digest = parent.key)")
