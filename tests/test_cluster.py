import asyncpg


async def test_cluster_is_utf8_postgresql_with_trigram_search(empty_database_url):
    connection = await asyncpg.connect(empty_database_url)
    try:
        await connection.execute("CREATE EXTENSION pg_trgm")
        assert await connection.fetchval("SELECT lower('É') || similarity('µs', 'µs')") == "é1"
    finally:
        await connection.close()
