"""A web site on loopback that answers as a test tells it to."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Answer:
    """`hang` holds the connection open in silence, until the site closes. A body may be an iterator of bytes."""

    body: Any = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    hang: bool = False


class Post(NamedTuple):
    path: str
    headers: dict[str, str]
    body: bytes


@dataclass
class Site:
    """`troubles` are given first, one to each request. Then a GET is given its page, and a POST `usual`."""

    url: str = ""
    pages: dict[str, Answer | Callable[[dict[str, str]], Answer]] = field(default_factory=dict)
    troubles: list[Answer] = field(default_factory=list)
    requests: list[str] = field(default_factory=list)
    usual: Answer = field(default_factory=Answer)
    posts: list[Post] = field(default_factory=list)

    def answer_get(self, target: str, headers: dict[str, str]) -> Answer:
        self.requests.append(target)
        parts = urlsplit(target)
        page = self.troubles.pop(0) if self.troubles else self.pages.get(parts.path, Answer(status=404))
        return page if isinstance(page, Answer) else page(dict(parse_qsl(parts.query)))

    def answer_post(self, post: Post) -> Answer | None:
        """None closes the connection with no reply."""
        # Chosen first, for a test that sees the post may change the answers at once.
        answer = self.troubles.pop(0) if self.troubles else self.usual
        self.posts.append(post)
        return answer

    def serve_leaderboard(self, kernels: list[Any], submissions: list[Any], largest_page: int = 2) -> None:
        """Later changes to `submissions` show."""

        def page(query: dict[str, str]) -> Answer:
            own = [each for each in submissions if each["kernel_id"] == int(query["kernel_id"])]
            offset, limit = int(query["offset"]), min(int(query.get("limit", 20)), largest_page)
            shown = own[offset : offset + limit]
            return Answer(
                {"data": {"submissions": shown, "total": len(own), "offset": offset, "limit": limit}}
            )

        self.pages["/kernels"] = Answer(
            {"data": {"kernels": [{"id": each["data"]["id"]} for each in kernels]}}
        )
        self.pages |= {f"/kernels/{each['data']['id']}": Answer(each) for each in kernels}
        self.pages["/submissions"] = page


AnySite = TypeVar("AnySite", bound=Site)


def mock_site() -> AbstractContextManager[Site]:
    return on_loopback(Site())


@contextmanager
def on_loopback(site: AnySite) -> Iterator[AnySite]:
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.give(site.answer_get(self.path, dict(self.headers)))

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["content-length"]))
            if answer := site.answer_post(Post(self.path, dict(self.headers), body)):
                self.give(answer)

        def give(self, answer: Answer) -> None:
            if answer.hang:
                closing.wait()
                return
            pieces, headers = answer.body, answer.headers
            if not isinstance(pieces, Iterator):
                body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
                pieces, headers = [body], {"Content-Length": str(len(body)), **headers}
            self.send_response_only(answer.status)
            for name, value in headers.items():
                self.send_header(name, value)
            with suppress(ConnectionError):
                self.end_headers()
                self.wfile.writelines(pieces)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        site.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield site
        finally:
            closing.set()
            server.shutdown()
            thread.join()
