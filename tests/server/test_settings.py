import re

import pytest

from kernelrank.api.refusals import Reason
from kernelrank.api.settings import PREFIX, Settings, read_settings
from kernelrank.catalog.errors import Invalid
from support.doc_examples import page


def test_every_setting_is_documented_with_its_default() -> None:
    documented = dict(
        re.findall(r"^\| `(KERNELRANK_\w+)` \| `?([^`|]+)`? \|", page("settings.md"), re.MULTILINE)
    )
    assert documented == {
        f"{PREFIX}{name.upper()}": (
            ",".join(field.default) if isinstance(field.default, tuple) else str(field.default or "")
        )
        or "none"
        for name, field in Settings.model_fields.items()
    }


def test_every_refusal_is_documented_with_its_status() -> None:
    documented = re.findall(r"^\| (\d{3}) \| `(\w+)` \|", page("http.md"), re.MULTILINE)
    assert documented == [(str(reason.status), reason.code) for reason in Reason]


def test_lists_are_read_as_people_type_them(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("KERNELRANK_CORS_ORIGINS", "https://a.example/, http://localhost:3000")
    monkeypatch.setenv("KERNELRANK_TRUSTED_PROXIES", "10.0.0.0/8,::1")
    monkeypatch.setenv("KERNELRANK_REPLICA_URLS", "postgresql://a,b/x, postgres://c/x,")
    settings = read_settings()
    assert settings.cors_origins == ("https://a.example", "http://localhost:3000")
    assert [str(network) for network in settings.trusted_proxies] == ["10.0.0.0/8", "::1/128"]
    assert settings.replica_urls == ("postgresql://a,b/x", "postgres://c/x")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RATE_LIMIT", "fast"),
        ("RESPONSE_CACHE", "-1"),
        ("REQUEST_TIMEOUT", "nan"),
        ("DATABASE_URL", "mysql://root:hunter2@localhost/x"),
        ("REPLICA_URLS", "hunter2"),
        ("PUBLIC_URL", "kernels.test"),
        ("CORS_ORIGINS", "https://a.example/page"),
        ("TRUSTED_PROXIES", "proxy.internal"),
        ("LOG_LEVEL", "loud"),
    ],
)
def test_a_bad_setting_is_named_and_not_quoted(
    monkeypatch: pytest.MonkeyPatch, name: str, value: str
) -> None:
    monkeypatch.setenv(PREFIX + name, value)
    with pytest.raises(Invalid, match=f"^{PREFIX}{name}: ") as refused:
        read_settings()
    assert value not in str(refused.value)
