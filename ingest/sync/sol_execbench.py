"""The SOL-ExecBench leaderboard: each kernel's description, and every page of its submissions.

All pages are read each time, because a submission of any age can be disqualified.
"""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ..documents import Document
from ..download import DownloadFailed
from ..readers.sol.replies import data_of
from .fetcher import Fetcher

API = "https://research.nvidia.com/benchmarks/sol-execbench/api"

_PAGE_SIZE = 100
_TOO_MANY_ASKED = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)

Reply = TypeVar("Reply", bound=BaseModel)


class _Identified(BaseModel):
    id: int


class _KernelList(BaseModel):
    kernels: list[_Identified]


class _Kernel(BaseModel):
    workloads: list[Any]


class _Page(BaseModel):
    submissions: list[Any]
    total: int | None = None


def fetch(fetcher: Fetcher, url: str, kernel_ids: Sequence[int]) -> None:
    """With no `kernel_ids`, every kernel that the site lists."""
    site = _Site(fetcher, url.rstrip("/"))
    wanted = list(dict.fromkeys(kernel_ids or site.kernel_ids()))
    for count, kernel_id in enumerate(wanted, 1):
        fetcher.report(f"Fetching kernel {kernel_id} ({count} of {len(wanted)})")
        site.fetch_kernel(kernel_id)
        site.fetch_submissions(kernel_id)


class _Site:
    def __init__(self, fetcher: Fetcher, base: str) -> None:
        self._fetcher = fetcher
        self._base = base
        self._limit = f"&limit={_PAGE_SIZE}"

    def kernel_ids(self) -> list[int]:
        return [kernel.id for kernel in self._get("/kernels", _KernelList)[1].kernels]

    def fetch_kernel(self, kernel_id: int) -> None:
        self._fetcher.documents.append(self._get(f"/kernels/{kernel_id}", _Kernel)[0])

    def fetch_submissions(self, kernel_id: int) -> None:
        """The site may send fewer than were asked for, so the offset moves by what came."""
        offset, previous = 0, None
        while True:
            document, page = self._page(kernel_id, offset)
            if not page.submissions or page.submissions == previous:
                break
            self._fetcher.documents.append(document)
            offset, previous = offset + len(page.submissions), page.submissions
            if page.total is not None and offset >= page.total:
                break
        if offset < (page.total or 0):
            self._fetcher.warnings.append(
                f"The site counts {page.total} submissions of kernel {kernel_id}, but gave only {offset}."
            )

    def _page(self, kernel_id: int, offset: int) -> tuple[Document, _Page]:
        try:
            return self._get(f"/submissions?kernel_id={kernel_id}{self._limit}&offset={offset}", _Page)
        except DownloadFailed as error:
            if not self._limit or error.status not in _TOO_MANY_ASKED:
                raise
        # The largest page that the site allows is not published.
        self._limit = ""
        return self._page(kernel_id, offset)

    def _get(self, path: str, shape: type[Reply]) -> tuple[Document, Reply]:
        document, reply = self._fetcher.reply(self._base + path)
        try:
            return document, shape.model_validate(data_of(reply))
        except ValidationError:
            cause = f"the reply has no usable `data.{next(iter(shape.model_fields))}`. Check the address"
            raise DownloadFailed(self._base + path, cause) from None
