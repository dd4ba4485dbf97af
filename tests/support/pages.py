"""Reading a page, and sending its forms, with no browser."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from urllib.parse import urljoin

import httpx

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


PASSWORD = "an illustrative password"
NEW_PASSWORD = {"password": PASSWORD, "password_again": PASSWORD}


class Visitor:
    """A browser with cookies of its own, which sends what a page's forms hold and says where it comes from."""

    def __init__(self, url: str) -> None:
        headers = {"accept": "text/html", "sec-fetch-site": "same-origin"}
        self.http = httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False, verify=False)

    def open(self, address: str) -> Page:
        return Page(self.http.get(address, follow_redirects=True))

    def filled(self, page: Page, button: str, within: str = "", **typed: object) -> tuple[str, dict]:
        """The address and the fields of the form with this button, in the first item that says `within`."""
        scope = next(item for item in page.all("article") if within in item.text) if within else page
        form = next(form for form in scope.all("form") if button in form.texts("button"))
        fields = {
            each["name"]: max(each.all("option"), key=lambda option: "selected" in option.attributes)["value"]
            for each in form.all("select")
        }
        for each in form.all("input"):
            if each["type"] != "checkbox":
                fields[each["name"]] = each["value"]
            elif "checked" in each.attributes:
                fields.setdefault(each["name"], []).append(each["value"])
        return urljoin(str(page.response.url), form["action"]), fields | typed

    def send(self, page: Page | str, button: str, within: str = "", **typed: object) -> Page:
        address, fields = self.filled(
            self.open(page) if isinstance(page, str) else page, button, within, **typed
        )
        form = {"content-type": "application/x-www-form-urlencoded"}
        return Page(self.http.post(address, data=fields, headers=form, follow_redirects=True))

    def sign_in(self, token: str) -> "Visitor":
        assert self.send("/sign-in", "Sign in with the token", token=token).all(".name")
        return self

    def ask(self, query: str, **headers: str) -> httpx.Response:
        return self.http.post("/graphql", json={"query": query}, headers={"accept": "*/*", **headers})

    @property
    def viewer(self) -> dict | None:
        return (self.ask("{ viewer { name roles } }").json().get("data") or {}).get("viewer")

    @property
    def cookie(self) -> str:
        return "; ".join(f"{name}={value}" for name, value in self.http.cookies.items())
