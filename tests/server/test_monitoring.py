import json
import re
from typing import Any

from prometheus_client.parser import text_string_to_metric_families

from support.doc_examples import page
from support.server import Server, bearer, eventually
from support.serving import RANK, SOURCES, VIEWER, worker_of


def line_for(server: Server, request_id: str) -> dict[str, Any]:
    (line,) = eventually(lambda: [line for line in server.log() if line.get("request_id") == request_id])
    return line


def test_a_running_server_is_healthy_and_ready(server: Server) -> None:
    assert server.http.get("/healthz").status_code == 200
    assert server.http.get("/readyz").json() == {"status": "ready", "databases": {"primary": "up"}}


def test_every_worker_reports_the_requests_of_all(other_server: Server) -> None:
    answered = 'kernelrank_requests_total{route="graphql",status="200"}'
    timed = 'kernelrank_request_duration_seconds_bucket{le="+Inf",route="graphql"}'
    before = other_server.metric(answered), other_server.metric(timed)
    workers: list[str] = []

    def both_have_answered() -> bool:
        response = other_server.http.post(
            "/graphql", json={"query": SOURCES}, headers={"connection": "close"}
        )
        workers.append(worker_of(response))
        return len(set(workers)) == 2

    eventually(both_have_answered)
    expected = before[0] + len(workers), before[1] + len(workers)
    eventually(lambda: (other_server.metric(answered), other_server.metric(timed)) == expected)
    scrapes = {other_server.http.get("/metrics", headers={"connection": "close"}).text for _ in range(10)}
    assert all(f"{answered} {expected[0]}" in scrape for scrape in scrapes)


def test_every_metric_is_documented(server: Server) -> None:
    families = text_string_to_metric_families(server.http.get("/metrics").text)
    names = {family.name + ("_total" if family.type == "counter" else "") for family in families}
    assert names == set(re.findall(r"^\| `(kernelrank_\w+)`", page("deployment.md"), re.MULTILINE))


def test_a_request_is_logged_under_its_id_without_its_secrets(server: Server, token: str) -> None:
    parameters = {"query": RANK, "variables": json.dumps({"run": "private-words"})}
    response = server.http.get("/graphql", params=parameters, headers=bearer(token))
    refused = server.post(VIEWER, token="a-mistyped-token")

    line = line_for(server, response.headers["x-request-id"])
    account = server.data(VIEWER, token=token)["viewer"]["name"]
    assert (line["path"], line["status"], line["operation"], line["account"]) == (
        "/graphql",
        200,
        "Rank",
        account,
    )
    assert line_for(server, refused.headers["x-request-id"])["error"] == "UNAUTHENTICATED"
    assert not re.search(f"{re.escape(token)}|a-mistyped-token|private-words", server.output.read_text())


def test_a_client_s_words_stay_text_in_the_log_and_the_headers(server: Server) -> None:
    response = server.http.get("/a%0A%7B%22level%22%ff", headers={"x-request-id": "from-the-proxy"})
    assert response.headers["x-request-id"] == "from-the-proxy"
    assert line_for(server, "from-the-proxy")["path"] == '/a\n{"level"\ufffd'
    assert "<" not in server.http.get("/graphql", headers={"x-request-id": "<b>"}).headers["x-request-id"]
