"""Pages for people. Each shows the answer to one GraphQL operation, so no fact exists only in HTML."""

from starlette.exceptions import HTTPException
from starlette.routing import Route

from . import (
    accounts,
    assets,
    badge,
    browsing,
    download,
    errors,
    finding,
    forms,
    operation,
    runs_csv,
    tracking,
    views,
)


def _with_forms(path: str, page: forms.Page, names: str) -> Route:
    return Route(path, forms.with_forms(page, *names.split()), methods=["GET", "POST"])


# A reference may be a permalink, slashes and all.
ROUTES = [
    Route("/", finding.home_page),
    Route("/compare", views.compare_page),
    Route("/runs.csv", runs_csv.download),
    Route("/runs/{ref:path}.json", views.run_manifests),
    Route("/runs/{ref:path}.svg", badge.run_image),
    _with_forms("/runs/{ref:path}", views.run_page, "attest report withdraw hide retract reinstate"),
    Route("/groups/{ref:path}.csv", download.board_csv),
    Route("/groups/{ref:path}", views.group_page),
    Route("/operations", browsing.operations_page),
    Route("/operations/{ref:path}", operation.operation_page),
    Route("/gpus", browsing.gpus_page),
    Route("/gpus/{ref:path}", browsing.gpu_page),
    Route("/projects", browsing.projects_page),
    _with_forms("/projects/{ref:path}", browsing.project_page, "accept add_publisher remove_publisher"),
    Route("/implementations/{ref:path}", browsing.implementation_page),
    Route("/series", browsing.all_series_page),
    Route("/series/{ref:path}.svg", badge.series_image),
    _with_forms("/series/{ref:path}", tracking.series_page, "accept"),
    Route("/revisions", tracking.revisions_page),
    Route("/uploads", tracking.uploads_page),
    _with_forms("/uploads/{ref:path}", tracking.upload_page, "retract_upload reinstate_upload"),
    _with_forms("/account", accounts.own_tokens, "create_token revoke_token"),
    _with_forms("/account/attestations", accounts.own_attestations, "withdraw"),
    _with_forms("/account/uploads", accounts.own_uploads, "retract_upload reinstate_upload"),
    _with_forms("/maintainers", accounts.reports, "close_report retract reinstate"),
    _with_forms("/maintainers/runs", accounts.retracted_runs, "retract reinstate"),
    _with_forms("/maintainers/attestations", accounts.attestations, "hide"),
    _with_forms("/maintainers/hidden", accounts.hidden_attestations, "unhide"),
    _with_forms("/maintainers/accounts", accounts.accounts, "invite reinvite set_roles disable enable"),
    Route("/maintainers/audit", accounts.audit_log),
    Route("/static/{name}", assets.serve),
]
EXCEPTION_HANDLERS = {errors.PageError: errors.page, HTTPException: errors.no_route}
