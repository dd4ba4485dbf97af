"""The third-party files that GraphiQL is made of, and fetching them with npm into the data folder."""

import base64
import hashlib
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

FETCH_SECONDS = 45


@dataclass(frozen=True)
class Bundle:
    """One file of an npm package. The same hash checks our download and the browser's."""

    package: str
    version: str
    path: str
    integrity: str

    @property
    def release(self) -> str:
        """The package's archive as npm names it, without `.tgz`."""
        return f"{self.package.lstrip('@').replace('/', '-')}-{self.version}"

    @property
    def file_name(self) -> str:
        return self.release + Path(self.path).suffix

    @property
    def cdn_url(self) -> str:
        return f"https://cdn.jsdelivr.net/npm/{self.package}@{self.version}/{self.path}"

    def matches(self, content: bytes) -> bool:
        return self.integrity == "sha384-" + base64.b64encode(hashlib.sha384(content).digest()).decode()


# In the order that a browser must load them.
BUNDLES = (
    Bundle(
        "react",
        "18.3.1",
        "umd/react.production.min.js",
        "sha384-DGyLxAyjq0f9SPpVevD6IgztCFlnMF6oW/XQGmfe+IsZ8TqEiDrcHkMLKI6fiB/Z",
    ),
    Bundle(
        "react-dom",
        "18.3.1",
        "umd/react-dom.production.min.js",
        "sha384-gTGxhz21lVGYNMcdJOyq01Edg0jhn/c22nsx0kyqP0TxaV5WVdsSH1fSDUf5YJj1",
    ),
    Bundle(
        "graphiql",
        "4.1.2",
        "dist/index.umd.js",
        "sha384-9XdHu7ajgGJziD4J1zNBKQ842Q/+zZfDv+ib1eMhZWBH6hPAs806x+Jbcf0yNO6B",
    ),
    Bundle(
        "graphiql",
        "4.1.2",
        "dist/style.css",
        "sha384-1el1QShFBnnXTx9x/Cprg82hZWKt0ry29OAYIXt05swbi0KcZDFoj0CWguMpopJr",
    ),
    Bundle(
        "@graphiql/plugin-explorer",
        "4.0.6",
        "dist/index.umd.js",
        "sha384-gXYG2RCFRuAiKUaKTbKxOVlvr0U9z0D/V/l5jdvRSH46vQ+9cpkG2d3ByiggUYvD",
    ),
    Bundle(
        "@graphiql/plugin-explorer",
        "4.0.6",
        "dist/style.css",
        "sha384-XffIsImDMwexX8UM/Bg3tss0MZOeQmZcnHzk0avUrw9ff0IQ2g9j7QLA6m2lz5D0",
    ),
    Bundle(
        "graphql-ws",
        "6.0.6",
        "umd/graphql-ws.min.js",
        "sha384-L1uJSNgAjZOt7z6iPU+1qyztx98nQKw6uivIFC4oPZlOoimpFurLFG/Ysyo4BkAp",
    ),
)


def bundle_path(data_dir: Path, bundle: Bundle) -> Path:
    return data_dir / "graphiql" / bundle.file_name


def fetch_bundles(data_dir: Path) -> bool:
    """Fetch what is missing or damaged, and say whether GraphiQL now works offline. Failure is no error."""
    wanted = [bundle for bundle in BUNDLES if not _is_intact(data_dir, bundle)]
    if wanted and (npm := shutil.which("npm")):
        with suppress(OSError, subprocess.SubprocessError, tarfile.TarError, EOFError, KeyError):
            _fetch(npm, wanted, data_dir.absolute())
    return all(_is_intact(data_dir, bundle) for bundle in wanted)


def _is_intact(data_dir: Path, bundle: Bundle) -> bool:
    try:
        return bundle.matches(bundle_path(data_dir, bundle).read_bytes())
    except OSError:
        return False


def _fetch(npm: str, bundles: list[Bundle], data_dir: Path) -> None:
    folder = bundle_path(data_dir, bundles[0]).parent
    folder.mkdir(parents=True, exist_ok=True)
    packages = dict.fromkeys(f"{bundle.package}@{bundle.version}" for bundle in bundles)
    # Beside the target, so that each file appears whole, by a rename.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".fetching-", ignore_cleanup_errors=True) as name:
        staging = Path(name)
        options = ("--ignore-scripts", "--no-update-notifier", "--fetch-retries=0", f"--cache={staging}")
        subprocess.run(
            [npm, "pack", *options, *packages],
            cwd=staging,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=FETCH_SECONDS,
            check=True,
        )
        for bundle in bundles:
            with tarfile.open(staging / f"{bundle.release}.tgz") as archive:
                member = archive.extractfile(f"package/{bundle.path}")
                content = member.read() if member else b""
            if bundle.matches(content):
                (staging / bundle.file_name).write_bytes(content)
                (staging / bundle.file_name).replace(bundle_path(data_dir, bundle))
