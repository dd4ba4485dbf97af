"""References that name nothing or too much, and what every page links to."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

from support.illustrative import entry
from support.server import running_server


@pytest.fixture(scope="module")
async def runs(catalog):
    runs = [entry(100 * day, day=day, op="linked", title=f"Twin at {100 * day}") for day in (1, 2)]
    for run in runs:
        run.run["metadata"]["name"] = "twin"
    await catalog.load(*runs)
    return runs


@pytest.mark.parametrize(
    ("address", "kind"),
    [
        ("/runs/nothing", "run"),
        ("/runs/nothing.json", "run"),
        ("/runs/nothing.svg", "run"),
        ("/groups/nothing", "group"),
        ("/groups/nothing.csv", "group"),
        ("/operations/nothing", "operation"),
        ("/projects/nothing", "project"),
        ("/implementations/nothing", "implementation"),
    ],
)
def test_an_unknown_reference_is_a_404_that_says_what_would_work(visit, address, kind):
    page = visit(address)
    assert (page.status, page.texts("h1")) == (404, [f"No such {kind}"])
    assert "its digest or the first eight digits" in page.text
    assert "Nothing matches “nothing”" in visit(page.link("Search for it")).text


def test_a_form_for_an_unknown_run_is_a_404(visit):
    assert visit("/runs/nothing", form="report", reason="OTHER", detail="Where is it?").status == 404


@pytest.mark.parametrize("address", ["/nothing/here", "/static/nothing.css"])
def test_an_unknown_address_is_a_404_with_a_way_home(visit, address):
    page = visit(address)
    assert (page.status, visit(page.link("home page")).status) == (404, 200)


@pytest.mark.parametrize(
    ("address", "status"), [("/runs/twin", 300), ("/compare?run=twin", 300), ("/?q=twin", 200)]
)
def test_an_ambiguous_reference_offers_its_matches(visit, runs, address, status):
    page = visit(address)
    assert (page.status, len(page.all(".matches a"))) == (status, 2)
    picked = visit(page.link("observed 2026-03-02"))
    assert (picked.status, picked.texts(".value")[0][:6]) == (200, "200 ns")


def test_a_comparison_says_which_side_is_unknown(visit, runs):
    page = visit(f"/compare?run={runs[0]}&baseline=nothing")
    assert (page.status, [error["id"] for error in page.all(".error")]) == (404, ["baseline-note"])


def test_a_bad_search_is_explained_beside_what_was_typed(visit):
    page = visit("/?q=colour:red")
    assert (page.status, page.all(".search input")[0]["value"]) == (400, "colour:red")
    assert "is not a filter" in page.texts(".alarm")[0]


def test_a_permalink_of_another_catalog_opens_here(visit, runs):
    page = visit(f"/runs/https://example.invalid/runs/{runs[0].digest.removeprefix('sha256:')}")
    assert page.texts("h1") == ["Twin at 100"]
    assert visit(page.link("See the standings")).status == 200


def test_each_page_links_to_an_operation_that_gives_its_facts(site, visit, group_of, runs):
    for address in (
        "/",
        "/?q=linked",
        f"/runs/{runs[1]}",
        f"{group_of(runs[0])}?date=2026-03-05&bestPerProject=true",
        "/operations/linked",
        f"/compare?run={runs[1]}",
        f"/compare?run={runs[1]}&baseline={runs[0]}",
    ):
        page = visit(address)
        link = urlsplit(page.link("query in GraphiQL"))
        given = parse_qs(link.query)
        answer = json.dumps(site.data(given["query"][0], json.loads(given.get("variables", ["{}"])[0])))
        shown = [
            anchor["href"].split("runs/")[1] for anchor in page.all("a") if "runs/" in anchor["href"][:9]
        ]
        assert link.path == "/graphql"
        assert shown, address
        assert all(digest[:64] in answer for digest in shown), address


def test_the_first_query_on_the_home_page_runs(site, visit, runs):
    (query,) = parse_qs(urlsplit(visit("/").link("Run this in GraphiQL")).query)["query"]
    assert site.data(query)["comparisonGroups"]["nodes"]


def test_an_empty_catalog_says_how_to_fill_it(empty_database_url):
    with running_server(empty_database_url) as server:
        assert "kernelrank import FILE" in server.http.get("/").text
