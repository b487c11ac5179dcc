"""Keeps other web sites, open in the same browser, from reading the page or acting through it."""

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

HOST = "127.0.0.1"
# A site can point its own name at this machine, but the browser then sends that name as the host.
HOST_NAMES = (HOST, "localhost")
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class SameOriginMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not _is_allowed(scope):
            await PlainTextResponse("This request did not come from oddlot's own page.", 403)(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def _is_allowed(scope: Scope) -> bool:
    headers = Headers(scope=scope)
    own, is_read = f"http://{headers.get('host')}", scope["method"] in ("GET", "HEAD")
    # Browsers name the origin of every request that can change something.
    if headers.get("origin", own if is_read else None) != own:
        return False
    # A link in an alert may open the page, which holds no data itself.
    return (is_read and scope["path"] == "/") or headers.get("sec-fetch-site", "none") in ("none", "same-origin")
