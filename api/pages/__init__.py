"""Pages for people. Each shows the answer to one GraphQL operation, so no fact exists only in HTML."""

from starlette.exceptions import HTTPException
from starlette.routing import Route

from . import assets, badge, compare, download, forms, group, home, operation, problems, run

# A reference may be a permalink, slashes and all.
ROUTES = [
    Route("/", home.page),
    Route("/compare", compare.page),
    Route("/runs/{ref:path}.json", run.manifests),
    Route("/runs/{ref:path}.svg", badge.image),
    Route("/runs/{ref:path}", run.page),
    Route("/runs/{ref:path}", forms.submit, methods=["POST"]),
    Route("/groups/{ref:path}.csv", download.board_csv),
    Route("/groups/{ref:path}", group.page),
    Route("/operations/{ref:path}", operation.page),
    Route("/static/{name}", assets.serve),
]
EXCEPTION_HANDLERS = {problems.Problem: problems.page, HTTPException: problems.no_route}
