"""A real PgBouncer on a free loopback port, in front of one database of the test cluster."""

import os
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote, urlsplit

from kernelrank.db.cluster import Cluster

from .postgres import reachable_folder
from .server import eventually
from .tools import skip_outside_ci

PASSWORD = "illustrative-secret"


@contextmanager
def pgbouncer(cluster: Cluster, database_url: str, **settings: object) -> Iterator[str]:
    """The URL of the database through the pooler, with its password."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        skip_outside_ci("pgbouncer is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    behind = urlsplit(database_url)
    host = unquote(behind.netloc.rpartition("@")[2].rpartition(":")[0])
    with reachable_folder() as folder:
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": port,
            "unix_socket_dir": "",
            "auth_type": "scram-sha-256",
            "auth_file": folder / "users",
            **settings,
        }
        files = {
            "users": f'"{behind.username}" "{PASSWORD}"\n',
            "ini": f"[databases]\npooled = host={host} port={behind.port} dbname={behind.path[1:]}\n[pgbouncer]\n"
            + "".join(f"{name} = {value}\n" for name, value in settings.items()),
        }
        for name, text in files.items():
            (folder / name).write_text(text)
            (folder / name).chmod(0o644)
        process = cluster.account.start(program, folder / "ini", output=subprocess.DEVNULL)

        def listens() -> bool:
            assert process.poll() is None, "PgBouncer stopped"
            with socket.socket() as client:
                return client.connect_ex(("127.0.0.1", port)) == 0

        try:
            eventually(listens, "PgBouncer to start")
            yield f"postgresql://{behind.username}:{PASSWORD}@127.0.0.1:{port}/pooled"
        finally:
            process.kill()
            process.wait()
