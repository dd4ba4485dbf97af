"""Sign-in providers on loopback: oidc-provider-mock, and a mock of GitHub that follows its documentation."""

import base64
import hashlib
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx

from .mock_site import Answer, Post, Site
from .tools import skip_outside_ci

# The provider's last release for Python 3.11 fails with the Authlib that kernelrank needs, so it runs in a
# process of its own, with this one.
_PROVIDERS_AUTHLIB = "authlib==1.6.12"
_SERVE_PROVIDER = """
import oidc_provider_mock, werkzeug.serving
server = werkzeug.serving.make_server("127.0.0.1", 0, oidc_provider_mock.app(require_nonce=True), threaded=True)
print(server.server_port, flush=True)
server.serve_forever()
"""
CLIENT_ID, CLIENT_SECRET = "illustrative-client", "illustrative-secret"


@contextmanager
def openid_provider(folder: Path) -> Iterator[str]:
    """Its issuer. It signs in whichever subject is typed into its form."""
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", folder]
    installed = subprocess.run([*install, _PROVIDERS_AUTHLIB], capture_output=True, text=True)
    if installed.returncode:
        skip_outside_ci(f"pip could not install {_PROVIDERS_AUTHLIB}: {installed.stderr}")
    command = [
        "env",
        "AUTHLIB_INSECURE_TRANSPORT=1",
        f"PYTHONPATH={folder}",
        sys.executable,
        "-c",
        _SERVE_PROVIDER,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.terminate()


def agreed_at_provider(address: str, subject: str) -> str:
    """Where the OpenID provider sends a browser that came to this address and signed in as this subject."""
    return httpx.post(address, data={"sub": subject}, trust_env=False, verify=False).headers["location"]


def oidc_settings(issuer: str) -> dict[str, str]:
    return {"oidc_issuer": issuer, "oidc_client_id": CLIENT_ID, "oidc_client_secret": CLIENT_SECRET}


@dataclass
class GitHub(Site):
    """The web application flow of an OAuth app, at the paths of GitHub Enterprise Server.

    As documented, a code works once, errors come with the status 200, and the answer is JSON only if asked for.
    """

    user: dict = field(default_factory=lambda: {"id": 1, "login": "illustrative"})
    codes: dict[str, dict[str, str]] = field(default_factory=dict)
    access_token: str = field(default_factory=lambda: f"gho_{secrets.token_hex(8)}")

    @property
    def settings(self) -> dict[str, str]:
        return {"github_url": self.url, "github_client_id": CLIENT_ID, "github_client_secret": CLIENT_SECRET}

    def authorize(self, address: str) -> str:
        """Where it sends a browser that came to this address and agreed."""
        asked, code = dict(parse_qsl(urlsplit(address).query)), secrets.token_hex(10)
        assert address.startswith(f"{self.url}/login/oauth/authorize?")
        assert (asked["client_id"], asked["code_challenge_method"], asked.get("scope")) == (
            CLIENT_ID,
            "S256",
            None,
        )
        self.codes[code] = asked
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def answer_post(self, post: Post) -> Answer:
        if self.troubles:
            return self.troubles.pop(0)
        assert post.path == "/login/oauth/access_token"
        sent = dict(parse_qsl(post.body.decode()))
        asked = self.codes.pop(sent["code"], {})
        digest = hashlib.sha256(sent["code_verifier"].encode()).digest()
        if (sent.get("client_id"), sent.get("client_secret")) != (CLIENT_ID, CLIENT_SECRET):
            answer = {"error": "incorrect_client_credentials"}
        elif asked.get("code_challenge") != base64.urlsafe_b64encode(digest).decode().rstrip("="):
            answer = {"error": "bad_verification_code"}
        elif sent["redirect_uri"] != asked["redirect_uri"]:
            answer = {"error": "redirect_uri_mismatch"}
        else:
            answer = {"access_token": self.access_token, "scope": "", "token_type": "bearer"}
        as_json = {name.lower(): value for name, value in post.headers.items()}[
            "accept"
        ] == "application/json"
        return Answer(answer if as_json else urlencode(answer).encode())

    def answer_get(self, target: str, headers: dict[str, str]) -> Answer:
        if target != "/api/v3/user":
            return Answer({"message": "Not Found"}, 404)
        if headers.get("Authorization") != f"Bearer {self.access_token}":
            return Answer({"message": "Requires authentication"}, 401)
        return Answer(self.user)
