import asyncio

from support.server import Server, running_server
from support.serving import (
    ATTEST,
    CHANGED,
    RANK,
    REINSTATE,
    RETRACT,
    VIEWER,
    ask,
    client_for,
    command,
    runs_with,
)

HITS = "kernelrank_response_cache_hits_total"


def hits_of_asking_thrice(
    server: Server, query: str, variables: object = None, token: str | None = None
) -> float:
    before = server.metric(HITS)
    answers = [server.post(query, variables, token).status_code for _ in range(3)]
    assert answers == [200] * 3
    return server.metric(HITS) - before


def test_a_repeated_anonymous_query_is_served_from_the_cache(server: Server, runs: list[str]) -> None:
    hits_of_asking_thrice(server, RANK, {"run": runs[0]})
    assert hits_of_asking_thrice(server, RANK, {"run": runs[0]}) == 3
    assert server.data(RANK, {"run": runs[1]}) == {"run": {"rank": 2}}


def test_what_could_differ_next_time_is_not_cached(server: Server, token: str, runs: list[str]) -> None:
    run = {"run": runs[0]}
    assert hits_of_asking_thrice(server, VIEWER, token=token) == 0
    assert hits_of_asking_thrice(server, "query($run: String!) { run(ref: $run) { citation } }", run) == 0
    assert hits_of_asking_thrice(server, "{ runs(first: -1) { totalCount } }") == 0
    assert hits_of_asking_thrice(server, RETRACT, run) == 0


def test_an_account_and_the_public_never_get_each_other_s_answer(server: Server, token: str) -> None:
    for _ in range(3):
        assert server.data(VIEWER) == {"viewer": None}
        assert server.data(VIEWER, token=token)["viewer"] is not None


async def test_a_read_after_another_process_s_write_never_sees_the_old_answer(
    server: Server, other_server: Server, token: str, runs: list[str]
) -> None:
    """Other readers keep a version probe under way at all times, and refill the cache during each write."""
    hits_before = server.metric(HITS)
    async with client_for(server) as reader, client_for(other_server, token) as writer:
        done = False

        async def keep_reading() -> None:
            while not done:
                await ask(reader, RANK, run=runs[1])

        crowd = asyncio.gather(*(keep_reading() for _ in range(4)))
        try:
            for mutation, rank in [(RETRACT, 1), (REINSTATE, 2)] * 25:
                assert (await ask(writer, mutation, run=runs[0])).json()["data"] == CHANGED
                assert (await ask(reader, RANK, run=runs[1])).json()["data"] == {"run": {"rank": rank}}
        finally:
            done = True
            await crowd
    assert server.metric(HITS) > hits_before


def test_an_import_from_the_command_line_drops_the_cache(server: Server, served_url: str) -> None:
    imported = runs_with([100])
    run = {"run": imported.digests[0]}
    assert hits_of_asking_thrice(server, RANK, run) > 0
    command("import", "-", stdin=imported.text, database_url=served_url)
    assert server.data(RANK, run) == {"run": {"rank": 1}}


def test_an_author_s_new_roles_show_at_once(
    server: Server, served_url: str, token: str, runs: list[str]
) -> None:
    run = {"run": runs[0]}
    authors = "query($run: String!) { run(ref: $run) { attestations { nodes { author { roles } } } } }"
    server.data(ATTEST, {**run, "body": "A note."}, token)
    hits_of_asking_thrice(server, authors, run)
    name = server.data(VIEWER, token=token)["viewer"]["name"]
    command("token", "roles", name, "--role", "runner", database_url=served_url)
    assert server.data(authors, run)["run"]["attestations"]["nodes"] == [{"author": {"roles": ["RUNNER"]}}]


def test_a_full_cache_forgets_what_was_used_least_recently(served_url: str) -> None:
    with running_server(served_url, response_cache=1) as server:

        def is_hit(number: int, size: int = 100_000) -> bool:
            before = server.metric("kernelrank_response_cache_hits_total")
            server.data("{ __typename }", {"unused": str(number).ljust(size)})
            return server.metric("kernelrank_response_cache_hits_total") > before

        is_hit(0)
        for number in range(1, 15):
            assert (is_hit(number), is_hit(0)) == (False, True)
        assert (is_hit(14), is_hit(1)) == (True, False)
        assert [is_hit(99, size=200_000) for _ in range(2)] == [False, False]
