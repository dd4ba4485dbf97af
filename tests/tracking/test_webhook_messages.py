"""The text of a webhook's messages."""

import re

import pytest

from kernelrank.api.webhooks.messages import next_messages
from kernelrank.catalog.events import EventKind
from kernelrank.db import events, webhooks
from kernelrank.db.writes import OPERATOR, writing
from support.illustrative import entry
from support.nights import nights, table
from support.server import running_server
from support.webhooks import HEADER, add, webhook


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


async def test_a_regressions_text_names_the_last_good_and_the_first_bad_revision(api, receiver):
    await add(api, receiver, EventKind.REGRESSION_OPENED)
    await api.load(table(*nights("tiled", [10] * 8 + [15])))
    assert (
        ": 1.50× worse, from `10.0 µs` to `15.0 µs`. The last good revision is `night-8`, and the first bad one "
        "`night-9`. <http://127.0.0.1:8000/series/"
    ) in (await waiting_texts(api))["REGRESSION_OPENED"]
