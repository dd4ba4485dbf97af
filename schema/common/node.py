"""The interface of everything that has an id."""

import strawberry

from .describing import attribute


@strawberry.interface(description="An object that `Query.node` finds by its id.")
class Node:
    id: strawberry.ID = attribute(
        "Unique across all types. For a manifest or a group it derives from content, and is the same everywhere."
    )
