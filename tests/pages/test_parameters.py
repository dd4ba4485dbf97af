"""Every page reads a permalink, and a true or false parameter, in the same way."""

import pytest

from kernelrank.catalog.refs import Kind, parse_ref
from kernelrank.catalog.search import parse_search

DIGITS = "0123456789abcdef"


@pytest.mark.parametrize("end", ["", "/", ".json", ".svg?current=true", "/badge.svg", "#attestations"])
def test_a_lookup_a_search_and_the_search_box_read_a_permalink_alike(end, site):
    link = f"https://elsewhere.example/kernels/runs/{DIGITS}{end}"
    assert parse_ref(link, Kind.RUN).digits == parse_search(link).terms[0].value == DIGITS
    assert f"runs/{DIGITS}" in site.http.get("/", params={"q": link}).headers["location"]


@pytest.mark.parametrize("address", ["/projects?current=", "/runs.csv?sourceAvailable="])
def test_true_and_false_have_any_letter_case_and_other_words_are_refused(address, site):
    statuses = [site.http.get(address + word).status_code for word in ("true", "False", "", "maybe")]
    assert statuses == [200, 200, 200, 400]
