"""The server's routes."""

from collections.abc import AsyncIterator, Callable
from concurrent.futures import wait
from contextlib import asynccontextmanager

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from oddlot.pipelines.config.project import Project
from oddlot.pipelines.report.page import render_page
from oddlot.pipelines.runner.failures import describe_failure
from oddlot.pipelines.serve.actions import Action, ActionQueue
from oddlot.pipelines.serve.connections import published_version
from oddlot.pipelines.serve.guard import HEADERS, HOST_NAMES, SameOriginMiddleware
from oddlot.pipelines.serve.reading import Reader
from oddlot.warehouse.errors import OddlotError

# How long a click waits for its action, if no run is in the way, before the page is told that it is pending.
PATIENCE_SECONDS = 5


class Endpoints:
    """Starlette runs those that are not async on a pool of threads."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._queue = ActionQueue(lambda: self._reader.project)
        self._page = render_page(None)

    @asynccontextmanager
    async def lifespan(self, app: Starlette) -> AsyncIterator[None]:
        self._queue.resume()
        yield
        self._queue.close()
        self._reader.close()

    def page(self, request: Request) -> Response:
        return HTMLResponse(self._page, headers=HEADERS)

    def progress(self, request: Request) -> Response:
        # In this order, so that an action is never seen to be done before its result is.
        waiting = [action.model_dump(exclude={"note"}) for action in self._queue.waiting]
        version = published_version(self._reader.project)
        state = {"version": version, "waiting": waiting, "failures": list(self._queue.failures)}
        return JSONResponse(state, headers=HEADERS)

    async def act(self, request: Request) -> Response:
        try:
            action = Action.model_validate_json(await request.body())
        except ValidationError as error:
            raise OddlotError(f"That is not an action: {error.errors()[0]['msg']}.") from None
        is_done = await run_in_threadpool(self._act, action)
        return Response(status_code=204 if is_done else 202, headers=HEADERS)

    def _act(self, action: Action) -> bool:
        project = self._reader.project
        is_behind_run = project.is_building(project.monitor(action.monitor).name)
        # Applying an action checks its target, but one that must wait should fail while the user is there.
        if is_behind_run and action.incident:
            self._reader.check_incident(action.monitor, action.incident)
        elif is_behind_run:
            self._reader.check_row(action.monitor, action.row or "", action.partition or "")
        future = self._queue.submit(action)
        if wait([future], 0 if is_behind_run else PATIENCE_SECONDS).done:
            future.result()
            return True
        self._queue.report_failure_of(future)
        return False


def create_app(project: Project) -> Starlette:
    reader = Reader(project)
    endpoints = Endpoints(reader)
    return Starlette(
        routes=[
            Route("/", endpoints.page),
            Route("/progress", endpoints.progress),
            _part("overview", reader.overview),
            _part("state/{name}", reader.state),
            _part("metrics/{name}", reader.metrics),
            _part("scores/{name}", reader.scores),
            _part("incident/{incident_id}", reader.incident),
            _part("incident/{incident_id}/{first_row:int}", reader.incident),
            Route("/actions", endpoints.act, methods=["POST"]),
        ],
        middleware=[Middleware(TrustedHostMiddleware, allowed_hosts=HOST_NAMES), Middleware(SameOriginMiddleware)],
        exception_handlers={OddlotError: _failure, Exception: _failure},
        lifespan=endpoints.lifespan,
    )


def _part(path: str, read: Callable[..., str]) -> Route:
    def endpoint(request: Request) -> Response:
        return HTMLResponse(read(**request.path_params), headers=HEADERS)

    return Route(f"/parts/{path}", endpoint)


def _failure(request: Request, error: Exception) -> Response:
    status = 400 if isinstance(error, OddlotError) else 500
    return PlainTextResponse(describe_failure(error), status, HEADERS)
