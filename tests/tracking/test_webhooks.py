"""Webhooks, added by the real command and sent by real servers to a receiver on loopback."""

import json
import os
import re
import signal
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import standardwebhooks

from kernelrank.api.webhooks import posting
from kernelrank.api.webhooks.messages import next_messages, trial_message
from kernelrank.api.webhooks.posting import new_secret, origin_of
from kernelrank.api.webhooks.sender import seconds_to_wait
from kernelrank.catalog.errors import Invalid
from kernelrank.catalog.events import EventKind
from kernelrank.db import events, webhooks
from kernelrank.db.writes import OPERATOR, writing
from support.doc_examples import examples
from support.illustrative import entry
from support.mock_site import Answer
from support.pgbouncer import pgbouncer
from support.postgres import psql
from support.processes import run_command
from support.server import eventually, running_server

PATH = "/services/illustrative-credential"
HEADER = "implementation,project,operation,gpu,date,median_us\n"


@dataclass
class Receiver:
    """`troubles` are given first, one to each request, and `usual` from then on."""

    url: str = ""
    usual: Answer = field(default_factory=Answer)
    troubles: list = field(default_factory=list)
    requests: list = field(default_factory=list)

    def wait_for(self, count):
        eventually(lambda: len(self.requests) >= count, f"{count} requests")
        return self.bodies()

    def bodies(self):
        return [json.loads(body) for _, _, body in self.requests]

    def ids(self):
        return [headers["webhook-id"] for _, headers, _ in self.requests]


@contextmanager
def receiving():
    receiver, closing = Receiver(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            answer = receiver.troubles.pop(0) if receiver.troubles else receiver.usual
            receiver.requests.append((self.path, dict(self.headers), body))
            if answer.hang:
                closing.wait()
                return
            self.send_response_only(answer.status)
            for name, value in answer.headers.items():
                self.send_header(name, value)
            with suppress(ConnectionError):
                self.end_headers()
                self.wfile.writelines([answer.body] if isinstance(answer.body, bytes) else answer.body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        receiver.url = f"http://127.0.0.1:{server.server_port}{PATH}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield receiver
        finally:
            closing.set()
            server.shutdown()
            thread.join()


@pytest.fixture
def receiver():
    with receiving() as running:
        yield running


@pytest.fixture
def sql(cluster, api):
    return lambda statement: psql(cluster, api.url, statement)


def webhook(api, *arguments, status=0):
    done = run_command("webhook", *arguments, database_url=api.url)
    assert done.returncode == status, done.stderr
    return done


def listed(api):
    return json.loads(webhook(api, "list", "--json").stdout)


async def add(api, receiver, *kinds):
    """Quicker than the command."""
    await webhooks.add(api.pool, receiver.url, new_secret(), webhooks.Filter(kinds or None))


def wait_until_sent(sql):
    behind = (
        "SELECT count(*) FROM webhooks WHERE position < (SELECT max(id) FROM events) OR lease IS NOT NULL"
    )
    eventually(lambda: sql(behind) == "0", "every webhook to catch up")


def cursors_of(bodies):
    return [body["data"]["cursor"] for body in bodies]


async def logged(api, arguments=""):
    return [event["cursor"] for event in await api.all_of("events", "cursor", arguments)]


async def test_a_webhook_added_while_serving_gets_signed_events_from_then_on(api, receiver, sql):
    await api.load(entry(200))
    earlier = await logged(api)
    with running_server(api.url, max_cost=10, max_depth=2) as server:
        added = json.loads(webhook(api, "add", receiver.url, "--json").stdout)
        await api.load(best := entry(100))
        wait_until_sent(sql)
        assert server.metric("kernelrank_webhook_deliveries_total") == len(receiver.requests)
    assert cursors_of(receiver.bodies()) == (await logged(api))[len(earlier) :]
    for path, headers, body in receiver.requests:
        assert (path, headers["Content-Type"]) == (PATH, "application/json")
        message = standardwebhooks.Webhook(added["secret"]).verify(body, headers)
        assert list(message) == ["type", "timestamp", "text", "data"]
        assert (message["type"], message["timestamp"]) == (message["data"]["kind"], message["data"]["at"])
        assert message["data"]["run"]["digest"] == best.digest
        assert f"<{server.url}/" in message["text"]
        with pytest.raises(standardwebhooks.WebhookVerificationError):
            standardwebhooks.Webhook(new_secret()).verify(body, headers)


async def test_a_filter_means_what_the_apis_does_and_may_name_what_does_not_exist_yet(api, receiver, sql):
    await api.load(first := entry(300))
    group = (await api.group(first, "permalink"))["permalink"]
    kinds = ("--kind", "LEADER_CHANGED", "--kind", "run_Retracted")
    done = webhook(api, "add", receiver.url, *kinds, "--project", "later", "--group", group)
    assert "no project matches 'later' yet" in done.stderr
    assert "no group" not in done.stderr
    with running_server(api.url):
        await api.load(entry(250))
        wait_until_sent(sql)
        await api.load(entry(200, project="later"), entry(200, project="later", m=16))
        await api.load(entry(100))
        await api.load(entry(50))
        wait_until_sent(sql)
    expected = await logged(api, f'filter: {{kinds: [LEADER_CHANGED], project: "later", group: "{group}"}}')
    assert len(expected) == 2
    assert cursors_of(receiver.bodies()) == expected


async def test_a_failed_message_is_repeated_under_its_id_before_any_later_one(api, receiver, sql):
    await add(api, receiver)
    receiver.troubles = [Answer(status=500), Answer(status=307, headers={"Location": "/elsewhere"})]
    await api.load(entry(100))
    with running_server(api.url):
        wait_until_sent(sql)
    first, *later = await logged(api)
    assert cursors_of(receiver.bodies()) == [first] * 3 + later
    assert len(set(receiver.ids()[:3])) == 1
    assert len(set(receiver.ids())) == 1 + len(later)
    assert {path for path, _, _ in receiver.requests} == {PATH}
    assert [(each["backlog"], each["failures"], each["lastError"]) for each in listed(api)] == [(0, 0, None)]


def test_the_wait_doubles_up_to_a_cap_and_a_receiver_may_lengthen_it():
    assert [seconds_to_wait(failures, 0) for failures in (0, 1, 2, 10, 11, 10**6)] == [
        0.5,
        1,
        2,
        512,
        600,
        600,
    ]
    assert [seconds_to_wait(2, asked) for asked in (-5, 1, 30, float("inf"))] == [2, 2, 30, 3600]


async def test_retry_after_is_kept_and_nothing_shows_the_path_or_the_secret(api, receiver, sql):
    url = receiver.url.replace("//", "//user:illustrative-password@") + "?key=illustrative-key"
    secret = webhook(api, "add", url, "--kind", "runs_added").stdout.split()[-1]
    receiver.troubles = [Answer(f"Cannot POST {PATH}".encode(), 429, {"Retry-After": "3000"})]
    await api.load(entry(100), entry(100, m=16))
    with running_server(api.url) as server:
        eventually(lambda: any("Webhook 1" in line["message"] for line in server.log()))
        [state], table = listed(api), webhook(api, "list").stdout
        assert (state["backlog"], state["lastError"]) == (2, "The receiver answered 429 Too Many Requests.")
        assert datetime.fromisoformat(state["nextTry"]) > datetime.now(UTC) + timedelta(seconds=2000)
        assert state["nextTry"] in table
        assert server.metric("kernelrank_webhook_failures_total") == len(receiver.requests) == 1

        webhook(api, "test", "1")
        assert [body["type"] for body in receiver.wait_for(4)[1:]] == ["TEST", "RUNS_ADDED", "RUNS_ADDED"]
        standardwebhooks.Webhook(secret).verify(receiver.requests[1][2], receiver.requests[1][1])
        server.process.terminate()
        server.process.wait()
        log = server.output.read_text()
    shown = [table, json.dumps(state), log, sql("SELECT json_agg(a) FROM audit_log a")]
    for private in (secret, PATH, "illustrative-password", "illustrative-key"):
        assert not [text for text in shown if private in text]
    assert origin_of(url) in table
    assert origin_of(url) not in log


async def test_410_disables_a_webhook_until_a_test_is_accepted(api, receiver, sql):
    await add(api, receiver, EventKind.RUNS_ADDED)
    receiver.usual = Answer(status=410)
    with running_server(api.url), receiving() as other:
        await api.load(entry(200))
        eventually(lambda: sql("SELECT disabled FROM webhooks") == "t")
        await add(api, other)
        await api.load(entry(100))
        other.wait_for(1)
        assert "disabled" in webhook(api, "list").stdout
        assert len(receiver.requests) == 1
        assert "410 Gone" in webhook(api, "test", "1", status=1).stderr
        receiver.usual = Answer()
        webhook(api, "test", "1")
        wait_until_sent(sql)
    assert cursors_of(receiver.bodies()[3:]) == await logged(api, "filter: {kinds: [RUNS_ADDED]}")


async def test_a_hanging_receiver_holds_up_nothing_and_gets_its_message_after_a_restart(api, receiver, sql):
    receiver.usual = Answer(hang=True)
    await add(api, receiver)
    with running_server(api.url, pool_size=1) as server, receiving() as other:
        await api.load(entry(200))
        receiver.wait_for(1)
        await add(api, other)
        await api.load(entry(100))
        other.wait_for(2)
        assert server.data("{ runs { totalCount } }") == {"runs": {"totalCount": 2}}
        eventually(lambda: sql("SELECT count(*) FROM webhooks WHERE lease IS NOT NULL") == "1")
    assert server.process.returncode == 0
    assert sql("SELECT count(*) FROM webhooks WHERE lease IS NOT NULL") == "0"
    sql("DELETE FROM webhooks WHERE id = 2")
    hung, receiver.usual = len(receiver.requests), Answer()
    with running_server(api.url):
        wait_until_sent(sql)
    assert cursors_of(receiver.bodies()[hung:]) == await logged(api)
    assert receiver.ids()[0] == receiver.ids()[hung]


async def test_another_server_takes_over_when_the_lease_of_a_killed_one_ends(api, receiver, sql):
    receiver.troubles = [Answer(), Answer(hang=True)]
    await add(api, receiver)
    await api.load(entry(100))
    with running_server(api.url) as server:
        receiver.wait_for(2)
        os.killpg(server.process.pid, signal.SIGKILL)
    sql("UPDATE webhooks SET due_at = now() + interval '3 s'")
    with running_server(api.url):
        wait_until_sent(sql)
    first, second, *later = await logged(api)
    assert cursors_of(receiver.bodies()) == [first, second, second, *later]


async def test_a_worker_that_lost_its_lease_can_change_nothing(api, receiver):
    await add(api, receiver)
    stale = await webhooks.take_lease(api.pool, 1, 0)
    current = await webhooks.take_lease(api.pool, 1, 60)
    assert await webhooks.take_lease(api.pool, 1, 60) is None
    assert not await webhooks.renew_lease(api.pool, stale, 60)
    await webhooks.advance(api.pool, stale, 99)
    await webhooks.end_lease_in_failure(api.pool, stale, "A failure.", 1, True)
    await webhooks.end_lease(api.pool, stale)
    assert await webhooks.find(api.pool, "1") == current


async def test_workers_of_two_servers_send_each_event_once_in_order_and_raise_no_version(api, receiver, sql):
    with running_server(api.url, workers=2), running_server(api.url):
        await add(api, receiver)
        for value in (300, 200, 100):
            await api.load(*(entry(value, m=m) for m in range(1, 16)))
        wait_until_sent(sql)
    assert len(receiver.requests) >= 90
    assert cursors_of(receiver.bodies()) == await logged(api)
    assert sql("SELECT changed_at = (SELECT max(at) FROM events) FROM catalog_state") == "t"


async def test_delivery_works_through_a_session_pooler(cluster, api, receiver, sql):
    with pgbouncer(cluster, api.url, pool_mode="session") as pooled, running_server(pooled):
        await add(api, receiver)
        await api.load(entry(100))
        wait_until_sent(sql)
    assert cursors_of(receiver.bodies()) == await logged(api)


async def test_an_endless_reply_is_cut_off_and_a_refused_connection_is_explained(api, receiver):
    receiver.usual = Answer(iter(lambda: b"x" * 65_536, None))
    await add(api, receiver)
    assert "accepted" in webhook(api, "test", "1").stderr
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        await add(api, Receiver(f"http://127.0.0.1:{closed.getsockname()[1]}{PATH}"))
        assert webhook(api, "test", "2", status=1).stderr.startswith("The connection failed")


async def test_a_silent_receiver_is_given_up_on(api, receiver, monkeypatch):
    monkeypatch.setattr(posting, "ANSWER_SECONDS", 0.2)
    receiver.usual = Answer(hang=True)
    await add(api, receiver)
    stored = await webhooks.find(api.pool, "1")
    async with posting.new_client() as client:
        with pytest.raises(posting.NotDelivered, match="No answer came"):
            await posting.post(client, stored, trial_message(stored))


async def waiting_texts(api):
    messages, _ = await next_messages(api.service, await webhooks.find(api.pool, "1"))
    return {message.body["type"]: message.body["text"] for message in messages.values()}


async def test_every_kind_has_one_line_with_one_link_in_which_names_stay_text(api, receiver):
    await add(api, receiver)
    await api.load(f"{HEADER}<!channel> & `*co*`,<@U1>,<https://a.invalid|op>,H100,2026-03-01,10")
    async with writing(api.pool, OPERATOR) as write:
        for kind in EventKind:
            await events.announce(write, kind, "SELECT id FROM runs")
    texts = await waiting_texts(api)
    assert set(texts) == {kind.name for kind in EventKind}
    for text in texts.values():
        assert re.fullmatch(r"[^<>\n]+ <http://127\.0\.0\.1:8000/[^<>|\s]+\|See the \w+>", text)
        assert "`&lt;!channel&gt; &amp; '*co*'`" in text


@pytest.mark.parametrize(
    ("cuda", "ending"), [("13.0", ", at revision `c16`."), ("13.1", ". The environment changed there too.")]
)
async def test_a_steps_text_names_a_revision_only_in_an_unchanged_environment(api, receiver, cuda, ending):
    rows = (
        f"tiled,ours,scale,H100,2026-03-{day:02},{100 if day < 16 else 150},c{day},{'13.0' if day < 16 else cuda}\n"
        for day in range(1, 29)
    )
    await add(api, receiver, EventKind.STEP_FOUND)
    await api.load(HEADER.replace("\n", ",commit,cuda\n") + "".join(rows))
    text = (await waiting_texts(api))["STEP_FOUND"]
    assert text.startswith("`tiled` (`ours`) became 1.50× worse in `")
    assert f"from `100.0 µs` to `150.0 µs`, on 2026-03-16{ending} <http://127.0.0.1:8000/series/" in text


async def test_a_team_hears_that_it_was_overtaken(api, receiver):
    webhook(api, "add", receiver.url, "--kind", "OVERTAKEN", "--project", "ours")
    await api.load(f"{HEADER}tiled,ours,scale,H100,2026-03-01,100\nfused,theirs,scale,H100,2026-03-01,110")
    await api.load(f"{HEADER}tiled,ours,scale,H100,2026-03-02,120")
    with running_server(api.url):
        [body] = receiver.wait_for(1)
    assert body["text"].startswith(
        "`fused` (`theirs`) at `110.0 µs` overtook `tiled` (`ours`) in the current"
    )
    assert body["data"]["previousLeader"]["implementation"]["project"]["slug"] == "ours"


async def test_the_texts_of_a_retraction_give_its_reason_and_say_that_nothing_leads(api, receiver):
    await api.load(only := entry(100))
    await add(api, receiver)
    await api.do(f'runRetract(run: "{only}", reason: "A wrong\\n<unit>.")', await api.account())
    texts = await waiting_texts(api)
    assert "The reason is `A wrong &lt;unit&gt;.`" in texts["RUN_RETRACTED"]
    assert texts["LEADER_CHANGED"].startswith("No run is ranked in `")


async def test_adding_and_removing_are_audited_and_a_removed_webhook_gets_nothing(api, receiver, sql):
    with running_server(api.url), receiving() as other:
        await add(api, receiver)
        await add(api, other, EventKind.RUNS_ADDED)
        webhook(api, "remove", "1")
        await api.load(entry(100))
        wait_until_sent(sql)
        assert (len(receiver.requests), len(other.requests)) == (0, 1)
    audited = sql("SELECT action, target, reason FROM audit_log WHERE action LIKE 'webhook.%' ORDER BY id")
    assert audited.splitlines() == [
        "webhook.add|webhook 1|events: all",
        "webhook.add|webhook 2|events: RUNS_ADDED",
        "webhook.remove|webhook 1|",
    ]
    assert "No webhook has the id '1'" in webhook(api, "remove", "1", status=1).stderr


@pytest.mark.parametrize(
    "url",
    ["", "example.invalid/a", "ftp://a.invalid", "https://", "https://a.invalid:0", "https://a.invalid:99999",
     "https://a.invalid:x", "https://a.invalid/a b", "https://a.invalid/\n", "https://[::", "https://a.invalid/\udcff"],
)  # fmt: skip
def test_a_bad_url_is_refused(url):
    with pytest.raises(Invalid, match="web address"):
        origin_of(url)


async def test_bad_options_add_nothing(api, receiver):
    assert "web address" in webhook(api, "add", "nonsense", status=1).stderr
    assert "leader_changed" in webhook(api, "add", receiver.url, "--kind", "nonsense", status=2).stderr
    assert "--project should be" in webhook(api, "add", receiver.url, "--project", "", status=1).stderr
    assert await webhooks.list_all(api.pool) == []


def test_the_manuals_receiver_accepts_a_signed_message_and_no_other(api, receiver):
    secret = json.loads(webhook(api, "add", receiver.url, "--json").stdout)["secret"]
    webhook(api, "test", "1")
    [(_, headers, body)], example = receiver.requests, {}
    exec(*examples("webhooks.md", "python"), example)
    assert example["read_message"](secret, headers, body)["type"] == "TEST"
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        example["read_message"](secret, headers, body + b" ")
