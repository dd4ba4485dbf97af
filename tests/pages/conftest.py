"""One server for all the pages' tests, and a way to read what it sends with no browser."""

import re
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from html.parser import HTMLParser
from urllib.parse import urljoin

import httpx
import pytest

from kernelrank.catalog.roles import Role
from support.catalogs import Api, api_on, copy_of
from support.postgres import temporary_database
from support.server import Server, running_server
from support.serving import new_token

VOID_ELEMENTS = {"meta", "link", "img", "input", "wbr"}


class Element:
    def __init__(self, tag: str, attributes: dict[str, str | None]) -> None:
        self.tag, self.attributes = tag, attributes
        self.children: list[Element | str] = []

    def __getitem__(self, attribute: str) -> str | None:
        return self.attributes.get(attribute)

    def _strings(self) -> Iterator[str]:
        for child in self.children:
            yield from [child] if isinstance(child, str) else child._strings()

    @property
    def text(self) -> str:
        return re.sub(r"[ \n]+", " ", "".join(self._strings())).strip()

    def all(self, selector: str = "*") -> list["Element"]:
        """Selectors are a tag, `#id`, `.class` or `*`, with spaces for descent."""
        first, _, rest = selector.partition(" ")
        found = []
        for child in self.children:
            if isinstance(child, Element):
                classes = (f".{name}" for name in (child["class"] or "").split())
                if first in ("*", child.tag, f"#{child['id']}", *classes):
                    found += child.all(rest) if rest else [child]
                found += child.all(selector)
        return found

    def texts(self, selector: str) -> list[str]:
        return [element.text for element in self.all(selector)]


class Page(Element, HTMLParser):
    def __init__(self, response: httpx.Response) -> None:
        Element.__init__(self, "", {})
        HTMLParser.__init__(self)
        self.response, self.status = response, response.status_code
        self._open: list[Element] = [self]
        self.feed(response.text)

    def handle_starttag(self, tag, attrs):
        self._open[-1].children.append(element := Element(tag, dict(attrs)))
        if tag not in VOID_ELEMENTS:
            self._open.append(element)

    def handle_endtag(self, tag):
        assert self._open.pop().tag == tag

    def handle_data(self, data):
        self._open[-1].children.append(data)

    def link(self, text: str) -> str:
        """Where the first link that says this leads."""
        addresses = [anchor["href"] for anchor in self.all("a") if text in anchor.text]
        assert addresses, f"no link says {text!r}"
        return urljoin(str(self.response.url), addresses[0])


@pytest.fixture(scope="session")
def site_url(cluster) -> Iterator[str]:
    with temporary_database(cluster) as url:
        yield url


@pytest.fixture(scope="session")
def site(site_url) -> Iterator[Server]:
    """Tests share its database, so each adds runs of an `op` of its own."""
    with running_server(site_url, rate_limit=0) as server:
        yield server


@pytest.fixture(scope="session")
async def catalog(site, site_url) -> AsyncIterator[Api]:
    async with api_on(site_url) as api:
        yield api


@pytest.fixture(scope="session")
def real_site_url(cluster, real_template) -> Iterator[str]:
    with copy_of(cluster, real_template) as url:
        yield url


@pytest.fixture(scope="session")
def real_site(real_site_url) -> Iterator[Server]:
    with running_server(real_site_url, rate_limit=0) as server:
        yield server


@pytest.fixture
def op() -> str:
    """Letters only, for a label capitalises a name with digits in another way."""
    return "op" + uuid.uuid4().hex[:10].translate(str.maketrans("0123456789", "ghijklmnop"))


@pytest.fixture
async def contributor_token(site, site_url) -> str:
    return await new_token(site_url, Role.CONTRIBUTOR)


@pytest.fixture(scope="session")
def visit(site) -> Callable[..., Page]:
    """Gets an address, or posts the fields to it as a form, and follows redirects."""

    def visit(address: str, **fields: str) -> Page:
        method = "POST" if fields else "GET"
        return Page(site.http.request(method, address, data=fields or None, follow_redirects=True))

    return visit


@pytest.fixture(scope="session")
def group_of(site) -> Callable[[object], str]:
    """The permalink of a run's group."""
    query = "query($ref: String!) { run(ref: $ref) { group { permalink } } }"
    return lambda run: site.data(query, {"ref": str(run)})["run"]["group"]["permalink"]


@pytest.fixture(scope="session")
def runs_of(site) -> Callable[[str], list[dict]]:
    """The latest 500 runs of an operation, oldest first, with the addresses that lead from each."""
    query = """query($op: String!) { runs(filter: {operation: $op}, first: 500) {
        nodes { permalink group { permalink } series { permalink } upload { id permalink } }
    } }"""
    return lambda op: site.data(query, {"op": op})["runs"]["nodes"][::-1]
