import pytest

from kernelrank.catalog.errors import Unavailable
from kernelrank.db.migrate import migrate


async def test_a_url_that_asks_for_another_kind_of_server_gets_a_clear_error(empty_database_url):
    with pytest.raises(Unavailable, match="Can't connect to PostgreSQL"):
        await migrate(f"{empty_database_url}?target_session_attrs=standby")
