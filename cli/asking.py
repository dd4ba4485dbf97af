"""Running a command's GraphQL operation: on the server that `--url` names, or else on the local catalog."""

import gzip
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any

import httpx
import orjson
from typer import Option

from .. import __version__
from ..catalog.digests import Json
from ..catalog.errors import Invalid, KernelrankError
from ..ingest.download import shown
from .terminal import remark

TOKEN_VARIABLE = "KERNELRANK_TOKEN"
Url = Annotated[
    str | None,
    Option(envvar="KERNELRANK_URL", help=f"A server to ask, with the token in {TOKEN_VARIABLE}."),
]

ATTEMPTS = 7
LONGEST_WAIT = 300
_WORTH_RETRYING = {408, 429, 502, 503, 504}
# A server ends a request by its own time limit, which its operator may have raised.
_TIMEOUT = httpx.Timeout(300, connect=10)
_COMPRESSED_FROM = 256 * 1024
# What the user can do about an error with this code.
_ADVICE = {
    "UNAUTHENTICATED": f"The token is taken from {TOKEN_VARIABLE}.",
    "SERVER_TIME_EXCEEDED": "The server's setting for that is KERNELRANK_MAX_SERVER_TIME.",
    "DATABASE_TIME_EXCEEDED": "The server's setting for that is KERNELRANK_MAX_DATABASE_TIME.",
    "RESPONSE_TOO_LARGE": "The server's setting for that is KERNELRANK_MAX_RESPONSE_BYTES.",
    "GRAPHQL_VALIDATION_FAILED": "The server may be of an older release than this command.",
}


class _TemporaryFailure(KernelrankError):
    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


@dataclass
class Server:
    """`site` has no /graphql. `retried` tells that an earlier attempt may have been carried out."""

    site: str
    token: str | None = field(repr=False)
    retried: bool = False

    @staticmethod
    def at(url: str, token: str | None = None) -> "Server":
        if not re.fullmatch(r"(?i)https?://[^\s/@?#]+(/[^\s?#]*)?", url):
            raise Invalid(
                "--url or KERNELRANK_URL should be a site's address, such as https://kernels.example.org, "
                "with http:// or https:// and no password or parameters."
            )
        token = (os.environ.get(TOKEN_VARIABLE, "") if token is None else token).strip()
        # The HTTP library's own error would quote it.
        if not re.fullmatch("[!-~]*", token):
            raise Invalid(
                f"The token holds a space or a character that no token has. Check {TOKEN_VARIABLE}."
            )
        return Server(url.rstrip("/").removesuffix("/graphql"), token or None)

    def answer(self, operation: str, variables: Json, *, repeatable: bool = True) -> Json:
        """The response, with any errors. Only an operation that does no harm twice is sent again."""
        body, headers = self._request(operation, variables)
        attempt = 1
        while True:
            try:
                return self._post(body, headers, repeatable)
            except _TemporaryFailure as failure:
                wait = max(failure.retry_after, 2 ** (attempt - 1))
                if not repeatable:
                    raise
                if wait > LONGEST_WAIT:
                    raise KernelrankError(f"{failure} It asks for a wait of {wait:,.0f} s.") from None
                if attempt == ATTEMPTS:
                    raise KernelrankError(f"{failure} Gave up after {attempt} attempts.") from None
                remark(f"{failure} Trying again in {wait:g} s.")
                _pause(wait)
                attempt, self.retried = attempt + 1, True

    def _request(self, operation: str, variables: Json) -> tuple[bytes, dict[str, str]]:
        try:
            body = orjson.dumps({"query": operation, "variables": variables})
        except orjson.JSONEncodeError:
            raise Invalid("An argument is not valid Unicode text.") from None
        headers = {
            "User-Agent": f"kernelrank/{__version__}",
            "Content-Type": "application/json",
            "Accept": "application/json",
        }
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        if len(body) >= _COMPRESSED_FROM:
            body, headers["Content-Encoding"] = gzip.compress(body, 6), "gzip"
        return body, headers

    def _post(self, body: bytes, headers: dict[str, str], repeatable: bool) -> Json:
        """A redirect is not followed, so the token goes only where the user sent it."""
        try:
            reply = httpx.post(f"{self.site}/graphql", content=body, headers=headers, timeout=_TIMEOUT)
        except (httpx.TimeoutException, httpx.NetworkError, httpx.RemoteProtocolError) as error:
            raise _TemporaryFailure(self._about(f"the connection failed: {error}")) from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise KernelrankError(self._about(str(error))) from None
        status = f"the server answered {reply.status_code} {httpx.codes.get_reason_phrase(reply.status_code)}"
        if reply.has_redirect_location:
            target = shown(reply.headers["location"])
            raise KernelrankError(self._about(f"{status}. If you trust it, give --url the address {target}"))
        answer = _response_in(self._without_token(reply.text))
        errors = answer.get("errors", []) if answer else []
        retryable = reply.status_code in _WORTH_RETRYING or any(
            _extensions(e).get("retryable") for e in errors
        )
        if retryable and (repeatable or not answer):
            asked = reply.headers.get("retry-after", "").strip()
            cause = errors[0]["message"] if errors else status
            raise _TemporaryFailure(self._about(cause), float(asked) if asked.isdecimal() else 0)
        if answer is None:
            advice = "A proxy limits the request's size" if reply.status_code == 413 else "Check the address"
            raise KernelrankError(self._about(f"{status}, and not in GraphQL. {advice}"))
        return answer

    def _about(self, cause: str) -> str:
        return self._without_token(f"{self.site}: {cause.rstrip('. :')}.")

    def _without_token(self, text: str) -> str:
        """A proxy may quote the request's headers. A very short token would match ordinary words."""
        return text.replace(self.token, "(the token)") if self.token and len(self.token) >= 16 else text


def _pause(seconds: float) -> None:
    time.sleep(seconds)


def _response_in(text: str) -> Json | None:
    try:
        answer: Any = orjson.loads(text)
    except orjson.JSONDecodeError:
        return None
    match answer:
        case {"errors": [{"message": str()}, *_]}:
            return dict(answer)
        case {"data": dict()} if "errors" not in answer:
            return dict(answer)
    return None


def _extensions(error: Json) -> Json:
    return error.get("extensions") or {}


def server_at(url: str | None) -> Server | None:
    return None if url is None else Server.at(url)


def ask(server: Server | None, operation: str, variables: Json, explained: Callable[[str], str] = str) -> Any:
    """The value of the operation's one root field. Errors and `userErrors` are raised."""
    if server:
        answer = server.answer(operation, variables)
    else:
        # The schema and the database take most of a command's time to start.
        from .catalog import local_answer

        answer = local_answer(operation, variables)
    return root_of(answer, explained)


def root_of(answer: Json, explained: Callable[[str], str] = str) -> Any:
    errors = [{**each, "code": _extensions(each).get("code")} for each in answer.get("errors", ())]
    if not errors:
        (root,) = answer["data"].values()
        if not (errors := (root or {}).get("userErrors", [])):
            return root
    advice = dict.fromkeys(_ADVICE[each["code"]] for each in errors if each["code"] in _ADVICE)
    raise KernelrankError("\n".join([*(explained(each["message"]) for each in errors), *advice]))
