"""Privacy and the mainline belong to the catalog, so every server, command and copy agrees."""

from kernelrank.db.settings import store
from kernelrank.ingest.export import export_catalog
from support.catalogs import api_on
from support.illustrative import entry
from support.postgres import migrated_database
from support.processes import run_command
from support.server import running_server

RUNS = {"query": "{ runs { nodes { series { id } } } }"}


async def test_a_running_server_follows_and_only_an_explicit_zero_makes_it_public(api):
    await api.load(entry(100))
    with running_server(api.url) as server:

        def statuses():
            answers = server.http.post("/graphql", json=RUNS), server.http.get("/runs.csv")
            return {answer.status_code for answer in answers}

        assert "The catalog is public" in server.output.read_text()
        assert statuses() == statuses() == {200}
        with running_server(api.url, private=1, mainline="trunk"):
            assert statuses() == {401}
        with running_server(api.url, private="", mainline="") as forgetful:
            assert forgetful.http.get("/runs.csv").status_code == 401
            assert "The catalog is private" in forgetful.output.read_text()
            assert "Its mainline is trunk." in forgetful.output.read_text()
        assert "kernelrank_catalog_version{" not in server.http.get("/metrics").text
        assert "now public" in run_command("account", "list", database_url=api.url, private=0).stderr
        assert statuses() == {200}


async def test_an_export_restores_the_settings_and_never_makes_a_catalog_public(api, cluster, tmp_path):
    await api.load(entry(100))
    for name, private, mainline in (("private", True, ("trunk",)), ("public", False, ("dev",))):
        await store(api.pool, private, mainline)
        with (tmp_path / f"{name}.jsonl").open("wb") as file:
            await export_catalog(api.pool, file.write)
    with migrated_database(cluster) as url:
        async with api_on(url) as copy:
            for name, said in (("private", "makes this one private"), ("public", "does not replace")):
                done = run_command("import", tmp_path / f"{name}.jsonl", database_url=url)
                assert said in done.stdout + done.stderr
                assert await copy.database.read_settings() == (True, ("trunk",))
