"""Pages for people. Each shows the answer to one GraphQL operation, so no fact exists only in HTML."""

from starlette.exceptions import HTTPException
from starlette.routing import Route

from . import assets, badge, browsing, download, errors, finding, forms, operation, runs_csv, tracking, views

# A reference may be a permalink, slashes and all.
ROUTES = [
    Route("/", finding.home_page),
    Route("/compare", views.compare_page),
    Route("/runs.csv", runs_csv.download),
    Route("/runs/{ref:path}.json", views.run_manifests),
    Route("/runs/{ref:path}.svg", badge.run_image),
    Route("/runs/{ref:path}", views.run_page),
    Route("/runs/{ref:path}", forms.submit, methods=["POST"]),
    Route("/groups/{ref:path}.csv", download.board_csv),
    Route("/groups/{ref:path}", views.group_page),
    Route("/operations", browsing.operations_page),
    Route("/operations/{ref:path}", operation.operation_page),
    Route("/gpus", browsing.gpus_page),
    Route("/gpus/{ref:path}", browsing.gpu_page),
    Route("/projects", browsing.projects_page),
    Route("/projects/{ref:path}", browsing.project_page),
    Route("/implementations/{ref:path}", browsing.implementation_page),
    Route("/series/{ref:path}.svg", badge.series_image),
    Route("/series/{ref:path}", tracking.series_page),
    Route("/revisions", tracking.revisions_page),
    Route("/uploads", tracking.uploads_page),
    Route("/uploads/{ref:path}", tracking.upload_page),
    Route("/static/{name}", assets.serve),
]
EXCEPTION_HANDLERS = {errors.PageError: errors.page, HTTPException: errors.no_route}
