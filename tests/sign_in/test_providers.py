"""Signing in through an OpenID Connect provider or GitHub, and all the ways in which that is refused."""

import secrets
import socket
import time
from urllib.parse import urlencode

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import RSAKey

from kernelrank.catalog.accounts import names_for
from kernelrank.db.trust import accounts
from support.mock_site import Answer, mock_site
from support.pages import Page
from support.providers import CLIENT_ID, CLIENT_SECRET, agreed_at_provider, oidc_settings
from support.server import eventually, running_server


@pytest.fixture(params=["oidc", "github"])
def provider(request):
    return request.param


@pytest.fixture
def callback(provider, issuer, github, name):
    """The address that the provider sends a visitor back to, once the test's user has agreed there."""
    github.user = {"id": secrets.randbelow(10**12), "login": name}

    def callback(visitor, **parameters):
        address = visitor.http.get(f"/sign-in/{provider}", params=parameters).headers["location"]
        if provider == "github":
            return github.authorize(address)
        return agreed_at_provider(address, name)

    return callback


def changed(address, **parameters):
    return str(httpx.URL(address).copy_merge_params(parameters))


def assert_refused(visitor, address, cause, status=400):
    page = visitor.open(address)
    assert (page.status, page.texts("h1"), visitor.viewer) == (status, ["This did not sign you in"], None)
    assert cause in page.text


def test_a_newcomer_is_a_contributor_and_comes_back_to_the_page(visitor, callback, provider, name):
    page = visitor.open(callback(visitor, next="/uploads?after="))
    assert page.response.url.raw_path == b"/uploads?after="
    title = {"oidc": "OpenID", "github": "GitHub"}[provider]
    assert visitor.viewer == {"name": f"{name} ({title})", "roles": ["CONTRIBUTOR"]}
    assert "Set a password" not in visitor.open("/account").text


async def test_an_account_is_its_subject_and_never_its_name(site, catalog, visitor_of, github, name):
    def viewer_for(user):
        github.user, visitor = user, visitor_of(site)
        visitor.open(github.authorize(visitor.http.get("/sign-in/github").headers["location"]))
        return visitor.viewer

    await catalog.account(name=name)
    await catalog.pool.execute("INSERT INTO accounts (name) VALUES ($1)", f"{name} (GitHub)")
    first = viewer_for({"id": -1, "login": name})
    assert first == {"name": f"{name} 2 (GitHub)", "roles": ["CONTRIBUTOR"]}
    assert viewer_for({"id": -1, "login": "renamed"}) == first
    assert viewer_for({"id": -2, "login": name})["name"] == f"{name} 3 (GitHub)"


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("someone@example.org", "someone (Lab)"),
        ("(operator)", "operator (Lab)"),
        (" a\0\u202e \n b ", "a b (Lab)"),
        ("@", "user (Lab)"),
        ("x" * 500, f"{'x' * 50} (Lab)"),
    ],
)
def test_a_name_from_a_provider_is_plain_and_shows_no_address(given, name):
    assert next(names_for(given, "Lab")) == name


async def test_a_state_works_once_in_its_own_browser_for_ten_minutes(site, catalog, visitor_of, callback):
    visitor, other, again = visitor_of(site), visitor_of(site), "not begun in this browser"
    address = callback(visitor)
    assert_refused(visitor, changed(address, state="wrong"), again)
    assert_refused(visitor, address.partition("?")[0], again)
    assert_refused(other, address, again)
    callback(other)
    assert_refused(other, address, again)
    crossed = (
        address.replace("/oidc/", "/github/")
        if "/oidc/" in address
        else address.replace("/github/", "/oidc/")
    )
    assert_refused(visitor, crossed, again)

    other.http.cookies = httpx.Cookies(visitor.http.cookies)
    assert visitor.open(address).status == 200
    assert_refused(other, address, again)

    address = callback(other)
    await catalog.pool.execute("UPDATE sign_in_attempts SET expires_at = expires_at - interval '10 minutes'")
    assert_refused(other, address, again)


def test_a_wrong_or_used_code_is_refused(site, visitor_of, callback):
    first, second = visitor_of(site), visitor_of(site)
    assert_refused(second, changed(callback(second), code="wrong"), "the code is wrong, used or expired")
    first.open(used := callback(first))
    code = httpx.URL(used).params["code"]
    assert_refused(second, changed(callback(second), code=code), "the code is wrong, used or expired")


def test_a_code_that_was_given_to_another_browser_is_refused(site, visitor_of, callback):
    owner, other = visitor_of(site), visitor_of(site)
    page = other.open(changed(callback(other), code=httpx.URL(callback(owner)).params["code"]))
    assert (page.texts("h1"), other.viewer) == (["This did not sign you in"], None)


def test_a_code_that_has_expired_at_the_provider_is_refused(visitor, github):
    address = github.authorize(visitor.http.get("/sign-in/github").headers["location"])
    github.codes.clear()
    assert_refused(visitor, address, "GitHub says that the code is wrong, used or expired")


def test_a_providers_refusal_is_shown_as_text_and_only_with_its_state(visitor, callback):
    assert_refused(visitor, changed(callback(visitor), error="access_denied"), "cancelled or denied")
    address = changed(callback(visitor), error="server_error", error_description="<b>Call us</b>")
    assert_refused(visitor, address, "did not sign you in: <b>Call us</b>")
    assert "Call us" not in visitor.open(address).text


@pytest.mark.parametrize(
    "target",
    ["https://example.org/", "//example.org", "/\\example.org", "/\t/example.org", "javascript:1", "a"],
)
def test_a_redirect_to_another_site_is_refused(visitor, target):
    for method, path in (("GET", "/sign-in"), ("POST", "/sign-in"), ("GET", "/sign-in/oidc")):
        response = visitor.http.request(method, f"{path}?{urlencode({'next': target})}")
        assert (response.status_code, response.headers.get("location")) == (400, None)
        assert "must be a path on this site" in response.text


async def test_a_disabled_account_cant_sign_in_again(site, catalog, visitor, callback):
    visitor.open(callback(visitor))
    await accounts.disable(catalog.pool, visitor.viewer["name"], "A test.")
    assert_refused(visitor, callback(visitor), "disabled your account", 403)


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        (Answer(b"", 500), "GitHub answered with the status 500"),
        (Answer(b"<html>"), "GitHub answered with a web page"),
        (Answer([]), "GitHub"),
        (Answer({"token_type": "bearer", "access_token": "unknown"}), "GitHub answered with the status 401"),
        (Answer({"error": "incorrect_client_credentials"}), "incorrect_client_credentials"),
        (None, "GitHub could not be reached. If"),
    ],
)
def test_a_provider_that_fails_gives_a_clear_page(site, visitor, github, trouble, cause):
    address = github.authorize(visitor.http.get("/sign-in/github").headers["location"])
    github.troubles.append(trouble)
    assert_refused(visitor, address, cause, 502)
    assert CLIENT_SECRET not in site.output.read_text()


def test_a_provider_that_hangs_or_is_misnamed_gives_a_clear_page(catalog, visitor_of):
    with mock_site() as broken, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        away = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with running_server(
            catalog.url, sign_in_timeout=2, oidc_name="Lab", **oidc_settings(broken.url)
        ) as server:
            visitor = visitor_of(server)
            metadata = {
                "issuer": broken.url,
                "authorization_endpoint": f"{away}/a",
                "token_endpoint": f"{away}/t",
            }
            broken.troubles += [Answer(hang=True), Answer(status=404), Answer({**metadata, "issuer": away})]
            assert_refused(visitor, "/sign-in/oidc", "Lab did not answer within 2 seconds", 504)
            assert_refused(visitor, "/sign-in/oidc", "Lab answered with the status 404", 502)
            assert_refused(visitor, "/sign-in/oidc", "issuer", 502)

            broken.troubles.append(Answer(metadata))
            state = httpx.URL(visitor.http.get("/sign-in/oidc").headers["location"]).params["state"]
            assert_refused(
                visitor, f"/sign-in/oidc/callback?code=a&state={state}", "could not be reached", 502
            )
            broken.troubles.append(Answer(status=503))
            assert_refused(visitor, "/sign-in/oidc", "Lab answered with the status 503", 502)
            assert Page(visitor.http.get("/sign-in/github")).status == 404


def test_a_denial_is_explained_and_logged_and_keeps_the_page_to_return_to(site, visitor, callback, name):
    back = callback(visitor, next="/uploads")
    page = visitor.open(changed(back, error="access_denied", error_description=f"{name} is not assigned."))
    assert f"{name} is not assigned." in page.text
    assert page.link("Sign in").endswith("/sign-in?next=%2Fuploads")
    eventually(lambda: f"{name} is not assigned." in site.output.read_text(), "the warning")


def test_a_key_may_change_under_its_id_and_an_address_for_every_tenant_is_refused(catalog, visitor_of, name):
    with mock_site() as lab, running_server(catalog.url, **oidc_settings(f"{lab.url}/common")) as server:
        metadata = {
            "issuer": f"{lab.url}/{{tenantid}}/v2.0",
            "authorization_endpoint": f"{lab.url}/authorize",
            "token_endpoint": f"{lab.url}/token",
            "jwks_uri": f"{lab.url}/keys",
        }
        lab.pages["/common/.well-known/openid-configuration"] = Answer(metadata)
        for _ in range(2):
            assert_refused(visitor_of(server), "/sign-in/oidc", "your tenant's and not /common. If", 502)

        metadata["issuer"] = f"{lab.url}/common"
        for _ in range(2):
            visitor, key = visitor_of(server), RSAKey.generate_key(parameters={"kid": "same"})
            asked = httpx.URL(visitor.http.get("/sign-in/oidc").headers["location"]).params
            claims = {"iss": metadata["issuer"], "aud": CLIENT_ID, "sub": name, "nonce": asked["nonce"]}
            claims |= {"iat": int(time.time()), "exp": int(time.time()) + 60}
            signed = jwt.encode({"alg": "RS256", "kid": "same"}, claims, key)
            lab.pages["/keys"] = Answer({"keys": [key.as_dict(private=False)]})
            lab.usual = Answer({"access_token": "a", "token_type": "Bearer", "id_token": signed})
            visitor.open(f"/sign-in/oidc/callback?code=a&state={asked['state']}")
            assert visitor.viewer["name"] == f"{name} (OpenID)"
