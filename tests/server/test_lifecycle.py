import asyncio
import os
import signal
import socket
import subprocess
import sys

import httpx
import pytest
import uvicorn

from kernelrank.api.settings import Settings
from support.apps import create_app
from support.processes import run_command
from support.server import (
    PATIENCE_SECONDS,
    Server,
    common_data_dir,
    environment,
    eventually,
    running_server,
)
from support.serving import EVENTS, RANK, ask, client_for, event_stream, open_socket, stalled


def refuses_connections(server: Server) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", httpx.URL(server.url).port)) != 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
async def test_shutdown_finishes_requests_and_ends_subscriptions(
    served_url: str, runs: list[str], number: signal.Signals
) -> None:
    with running_server(served_url) as server:
        async with client_for(server) as client, open_socket(server) as socket:
            async with event_stream(client, EVENTS) as events, stalled(served_url):
                unfinished = asyncio.create_task(ask(client, RANK, run=runs[0]))
                await asyncio.to_thread(eventually, lambda: server.metric("kernelrank_requests_in_progress"))
                os.killpg(server.process.pid, number)  # To the whole group, as a terminal or systemd does.
                assert [event async for event in events] == []
                assert await socket.close_code() == 1012
                eventually(lambda: refuses_connections(server))
            assert (await unfinished).json()["data"] == {"run": {"rank": 1}}
        assert server.process.wait() == 0
        assert {line["level"] for line in server.log()} == {"info"}
        with pytest.raises(ProcessLookupError):
            os.killpg(server.process.pid, 0)


def test_workers_do_not_outlive_a_killed_supervisor(served_url: str) -> None:
    with running_server(served_url, workers=2) as server:
        server.process.kill()
        eventually(lambda: refuses_connections(server), "the workers to exit")


def test_a_port_in_use_is_a_plain_error(server: Server, served_url: str) -> None:
    port = httpx.URL(server.url).port
    done = run_command("serve", f"--port={port}", database_url=served_url, data_dir=common_data_dir())
    assert done.returncode == 1
    assert f"port {port}: Address already in use" in done.stderr
    assert "Traceback" not in done.stderr


def test_permalinks_default_to_the_address_served(server: Server, runs: list[str]) -> None:
    run = server.data("query($run: String!) { run(ref: $run) { permalink } }", {"run": runs[0]})["run"]
    assert run["permalink"].startswith(f"{server.url}/")


async def test_the_app_runs_under_a_stock_asgi_server(served_url: str, runs: list[str]) -> None:
    host = uvicorn.Server(
        uvicorn.Config(create_app(Settings(database_url=served_url)), ws="none", log_config=None)
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        serving = asyncio.create_task(host.serve([listener]))
        try:
            async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=PATIENCE_SECONDS) as client:
                assert (await ask(client, RANK, run=runs[1])).json()["data"] == {"run": {"rank": 2}}
        finally:
            host.should_exit = True
            await serving


def test_a_worker_that_cannot_start_stops_the_server_with_its_reason() -> None:
    program = (
        "from kernelrank.api.server import serve; from kernelrank.api.settings import Settings;"
        "serve(Settings(), host='127.0.0.1', port=0, workers=2, on_ready=print)"
    )
    done = subprocess.run([sys.executable, "-c", program], env=environment(), capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "needs KERNELRANK_DATABASE_URL" in done.stderr
    assert "A worker failed to start" in done.stderr
