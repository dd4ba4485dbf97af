import hashlib
import json
import subprocess

import httpx
import pytest

from support.doc_examples import shell_example
from support.server import Server, bearer
from support.serving import RANK, RETRACT, SOURCES, VIEWER, code_of, runs_with
from support.tools import require_tool

JSON = {"content-type": "application/json"}
MODERN = "application/graphql-response+json"
BROWSER = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
TYPES = "{ __schema { types { name description } } }"


def with_variables(text: str) -> bytes:
    return b'{"query": %s, "variables": %s}' % (json.dumps(RANK).encode(), text.encode())


MALFORMED = {
    "nothing": b"",
    "null": b"null",
    "a number": b"3",
    "a batch": b'[{"query": "{ __typename }"}]',
    "no query": b"{}",
    "a query that is no string": b'{"query": 1}',
    "variables in a list": with_variables("[]"),
    "invalid UTF-8": b'{"query": "{ \xff\xfe }"}',
    "deep nesting": with_variables('{"run": ' + "[" * 5000 + "]" * 5000 + "}"),
    "an endless integer": with_variables('{"run": ' + "9" * 5000 + "}"),
    "a lone surrogate": with_variables(r'{"run": "\ud800"}'),
    "a hash that is no string": b'{"extensions": {"persistedQuery": {"version": 1, "sha256Hash": []}}}',
}


@pytest.mark.parametrize("body", MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_body_is_a_bad_request(server: Server, body: bytes) -> None:
    response = server.http.post("/graphql", content=body, headers=JSON)
    assert (response.status_code, code_of(response)) == (400, "BAD_REQUEST")


@pytest.mark.parametrize("parameters", ["", "query=%ff", "query={a}&variables={", "query={a}" + "&x=1" * 99])
def test_a_malformed_url_is_a_bad_request(server: Server, parameters: str) -> None:
    response = server.http.get(f"/graphql?{parameters}")
    assert (response.status_code, code_of(response)) == (400, "BAD_REQUEST")


NESTED = (
    "{ runs(first: 50) { nodes { " + "group { standings(first: 50) { nodes { run { " * 3 + "id" + " }" * 15
)
DOUBLING = '{ run(ref: "x") { ...F0 } } fragment F30 on Run { id } ' + " ".join(
    f"fragment F{n} on Run {{ a: supersedes {{ ...F{n + 1} }} b: supersedes {{ ...F{n + 1} }} }}"
    for n in range(30)
)
CARELESS = {
    "nested pages": json.dumps({"query": NESTED}).encode(),
    "doubling fragments": json.dumps({"query": DOUBLING}).encode(),
    "a forged cursor": b'{"query": "{ runs(after: \\"WzFd\\") { nodes { id } } }"}',
    "a negative page": b'{"query": "{ runs(first: -1) { nodes { id } } }"}',
    "a NUL": with_variables(r'{"run": "a\u0000"}'),
    "nesting that JSON allows": with_variables('{"run": ' + "[" * 1000 + "]" * 1000 + "}"),
}


@pytest.mark.parametrize("body", CARELESS.values(), ids=CARELESS)
def test_a_careless_operation_is_refused_with_its_cause(server: Server, body: bytes) -> None:
    response = server.http.post("/graphql", content=body, headers=JSON)
    assert response.status_code == 200
    assert response.json().get("data") is None
    assert code_of(response) not in ("INTERNAL_SERVER_ERROR", "GRAPHQL_PARSE_FAILED", "TIMEOUT")


@pytest.mark.parametrize("chunked", [False, True])
def test_ten_megabytes_are_refused_and_the_connection_goes_on(server: Server, chunked: bool) -> None:
    parts = [b" " * 1_000_000] * 10
    response = server.http.post("/graphql", content=iter(parts) if chunked else b"".join(parts), headers=JSON)
    assert (response.status_code, code_of(response)) == (413, "BODY_TOO_LARGE")
    assert server.data("{ __typename }") == {"__typename": "Query"}


def test_megabytes_of_documents_fit(server: Server, token: str) -> None:
    document = {"name": "runs.jsonl", "content": runs_with([1]).text + " " * 3_000_000}
    query = "mutation($all: [DocumentInput!]!) { runsPublish(documents: $all) { added } }"
    assert server.post(query, {"all": [document]}, token).status_code == 200


def test_a_client_that_offers_http_2_is_answered_in_http_1(server: Server) -> None:
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": "AAMAAABk"}
    for _ in range(2):
        response = server.http.post("/graphql", json={"query": "{ __typename }"}, headers=offer)
        assert response.json()["data"] == {"__typename": "Query"}


def test_a_mutation_by_get_is_not_run(server: Server, token: str, runs: list[str]) -> None:
    parameters = {"query": RETRACT, "variables": json.dumps({"run": runs[0]})}
    response = server.http.get("/graphql", params=parameters, headers=bearer(token))
    assert (response.status_code, response.headers["allow"]) == (405, "POST")
    assert server.data(RANK, {"run": runs[0]}) == {"run": {"rank": 1}}


def test_other_methods_and_types_are_refused(server: Server) -> None:
    body = json.dumps({"query": SOURCES})
    assert server.http.put("/graphql", content=body, headers=JSON).status_code == 405
    assert (
        server.http.post("/graphql", content=body, headers={"content-type": "text/plain"}).status_code == 415
    )
    assert (
        server.http.post("/graphql", content=body, headers={**JSON, "accept": "text/csv"}).status_code == 406
    )
    assert code_of(server.post("subscription { events { kind } }")) == "NOT_ACCEPTABLE"


@pytest.mark.parametrize(
    ("accept", "media_type", "status"),
    [
        ("*/*", "application/json", 200),
        (f"{MODERN}, application/json;q=0.9", MODERN, 400),
        (f"{MODERN};q=0.5, application/json", "application/json", 200),
        (f"{MODERN}, application/json, text/event-stream", MODERN, 400),
        ("application/json, text/html", "application/json", 200),
        (BROWSER, "text/html", 200),
    ],
)
def test_accept_decides_the_type_and_status(
    server: Server, accept: str, media_type: str, status: int
) -> None:
    response = server.http.get("/graphql", params={"query": "{ nothing }"}, headers={"accept": accept})
    assert (response.headers["content-type"].partition(";")[0], response.status_code) == (media_type, status)


def test_a_large_answer_is_compressed_only_for_those_who_ask(server: Server) -> None:
    def fetch(encoding: str) -> httpx.Response:
        return server.http.get("/graphql", params={"query": TYPES}, headers={"accept-encoding": encoding})

    packed, plain = fetch("br, gzip"), fetch("gzip;q=0")
    assert (packed.headers["content-encoding"], plain.headers.get("content-encoding")) == ("gzip", None)
    assert packed.json() == plain.json()
    assert int(packed.headers["content-length"]) < int(plain.headers["content-length"]) / 2


def test_an_etag_holds_until_the_answer_changes(server: Server, token: str, runs: list[str]) -> None:
    parameters = {"query": RANK, "variables": json.dumps({"run": runs[1]})}
    known = {"if-none-match": server.http.get("/graphql", params=parameters).headers["etag"]}
    assert server.http.head("/graphql", params=parameters).headers["etag"] == known["if-none-match"]
    unchanged = server.http.get("/graphql", params=parameters, headers=known)
    assert (unchanged.status_code, unchanged.content) == (304, b"")

    server.data(RETRACT, {"run": runs[0]}, token)
    assert server.http.get("/graphql", params=parameters, headers=known).json()["data"] == {
        "run": {"rank": 1}
    }


def test_shared_caches_may_not_keep_an_account_s_answer(server: Server, token: str) -> None:
    response = server.http.get("/graphql", params={"query": VIEWER}, headers=bearer(token))
    assert "private" in response.headers["cache-control"]


def test_a_persisted_query_is_missed_then_registered_then_found(server: Server) -> None:
    query = "query Persisted { __typename }"
    digest = hashlib.sha256(query.encode()).hexdigest()
    by_hash = {"extensions": json.dumps({"persistedQuery": {"version": 1, "sha256Hash": digest}})}

    forged = server.http.get("/graphql", params={**by_hash, "query": SOURCES})
    assert (forged.status_code, code_of(forged)) == (400, "BAD_REQUEST")
    assert server.http.get("/graphql", params=by_hash).json()["errors"] == [
        {"message": "PersistedQueryNotFound", "extensions": {"code": "PERSISTED_QUERY_NOT_FOUND"}}
    ]
    server.http.get("/graphql", params={**by_hash, "query": query})
    assert server.http.get("/graphql", params=by_hash).json()["data"] == {"__typename": "Query"}


@pytest.mark.parametrize(
    "header", ["Bearer wrong", "Bearer", "", "Basic dXNlcjpwYXNz", "Bearer a b", "Bearer é"]
)
def test_a_wrong_token_is_never_anonymous(server: Server, header: str) -> None:
    server.data(SOURCES)
    response = server.http.post(
        "/graphql", json={"query": SOURCES}, headers={b"authorization": header.encode()}
    )
    assert (response.status_code, code_of(response)) == (401, "UNAUTHENTICATED")
    assert response.headers["www-authenticate"].startswith("Bearer")


def test_only_listed_origins_may_call_from_a_browser(server: Server, other_server: Server) -> None:
    def allowed(target: Server, origin: str) -> str | None:
        asking = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
        preflight = target.http.options("/graphql", headers={"origin": origin, **asking})
        return preflight.headers.get("access-control-allow-origin")

    origin = "https://dashboard.example"
    assert allowed(other_server, origin) == origin
    assert allowed(other_server, "https://elsewhere.example") is None
    assert allowed(server, origin) is None
    refused = other_server.http.get("/graphql", headers={"origin": origin})
    assert (refused.status_code, refused.headers["access-control-allow-origin"]) == (400, origin)


@pytest.mark.parametrize("starting", ["curl http", "curl --get"])
def test_the_documented_requests_are_answered(server: Server, starting: str) -> None:
    require_tool("curl")
    example = shell_example("http.md", starting).replace(
        "http://127.0.0.1:8000", f"--noproxy '*' {server.url}"
    )
    printed = subprocess.run(["sh", "-c", example], capture_output=True, check=True).stdout
    assert json.loads(printed)["data"] == server.data(SOURCES)
