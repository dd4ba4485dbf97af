"""Uploads: the runs that one import or publication added."""

from __future__ import annotations

from uuid import UUID

import strawberry

from ..common.describing import attribute, object_type
from ..common.node import Node
from ..context import Context


@object_type
class Upload(Node):
    """The runs that one import or publication added."""

    id: strawberry.ID = attribute("Its id.")


async def find_upload(context: Context, uuid: UUID | None) -> Upload | None:
    raise NotImplementedError


@object_type
class UploadQueries:
    pass


@object_type
class UploadMutations:
    pass
