"""The HTTP server. Runs are read on other threads, so that a slow request holds up no other."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import re
import zlib
from collections.abc import Callable
from pathlib import Path

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler, Middleware

from rushlight.dashboard import _exports, _guard, _json, _plotly
from rushlight.dashboard._access import Door
from rushlight.dashboard._api import Answer, Api
from rushlight.dashboard._catalog import Catalog
from rushlight.dashboard._query import Query, QueryError
from rushlight.dashboard._summaries import Summaries
from rushlight.runs import RunFileError

PAGES = ("runs", "overview", "model", "system", "activations", "findings")
STATIC = Path(__file__).resolve().with_name("static")
_IMPORT = re.compile(r'^import .* from "(.+)";$', re.MULTILINE)
#: A system's own table may call a module plain text, which browsers refuse to run.
_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".json": "application/json",
    ".svg": "image/svg+xml",
}

_log = logging.getLogger(__name__)
# A malformed request has had its answer, and is no news for whoever watches the training.
_log.addFilter(lambda x: not (x.exc_info and isinstance(x.exc_info[1], HttpProcessingError)))


def serve(root: Path, door: Door) -> None:
    """Until SIGINT or SIGTERM."""
    web.run_app(application(root, door), sock=door.listener, print=None, shutdown_timeout=1)


def application(root: Path, door: Door) -> web.Application:
    catalog = Catalog(root)
    summaries = Summaries(catalog)
    api, exports = Api(catalog, summaries), _exports.Exports(catalog, summaries)
    app = web.Application(
        middlewares=[_guard.guard(door), _explaining(catalog)],
        handler_args={
            "max_line_size": _guard.MOST_LINE,
            "max_field_size": _guard.MOST_HEADER,
            "max_headers": _guard.MOST_HEADERS,
            "logger": _log,
        },
    )
    app.on_response_prepare.append(_guard.add_headers)
    routes = {f"/{page}": _fixed(_start_of(page), ".html") for page in ("", *PAGES)}
    routes |= {
        f"/static/{each.relative_to(STATIC).as_posix()}": _fixed(each.read_bytes(), each.suffix)
        for each in STATIC.rglob("*")
        if each.suffix in _TYPES
    }
    routes["/static/plotly-whole.js"] = _fixed(plotly := _plotly.whole(), ".js")
    routes["/static/plotly.js"] = _fixed(_plotly.for_lines(plotly), ".js")
    routes["/api/runs"] = _answering(api.listing)
    for each in (
        api.run,
        api.series,
        api.layers,
        api.histograms,
        api.items,
        api.item,
        api.findings,
    ):
        routes[f"/api/{each.__name__}"] = _answering(each)
    for table in (exports.runs, exports.series, exports.layers):
        routes[f"/api/{table.__name__}.csv"] = _exporting(table)
    app.add_routes(web.get(path, handler) for path, handler in routes.items())
    return app


def _start_of(page: str) -> bytes:
    """The page names all that it needs, or each level of imports would wait for the one above."""
    modules, waiting = [], [STATIC / "main.js", STATIC / "pages" / f"{page or 'overview'}.js"]
    while waiting:
        if (path := waiting.pop(0)) not in modules:
            modules.append(path)
            waiting += [
                (path.parent / x).resolve() for x in _IMPORT.findall(path.read_text("utf-8"))
            ]
    names = [each.relative_to(STATIC).as_posix() for each in modules]
    links = [f'<link rel="modulepreload" href="static/{name}">' for name in names]
    links.insert(0, '<link rel="preload" as="fetch" href="api/runs?" crossorigin>')
    if "plot.js" in names:
        links.append('<link rel="preload" as="script" href="static/plotly.js">')
    text = (STATIC / "index.html").read_text("utf-8")
    return text.replace("</head>", f"{''.join(links)}</head>").encode()


def _fixed(content: bytes, suffix: str) -> Handler:
    headers = {"Content-Type": _TYPES[suffix], "ETag": f'"{zlib.crc32(content):x}"'}

    async def handle(request: web.Request) -> web.StreamResponse:
        if request.headers.get("If-None-Match") == headers["ETag"]:
            return web.Response(status=304, headers=headers)
        return web.Response(body=content, headers=headers)

    return handle


def _answering(answer: Callable[[Query], Answer | bytes]) -> Handler:
    def respond(query: Query) -> web.Response:
        if isinstance(found := answer(query), bytes):
            return web.Response(body=found, content_type="image/png")
        return web.Response(body=_json.encoded(found), content_type="application/json")

    async def handle(request: web.Request) -> web.StreamResponse:
        return await asyncio.to_thread(respond, Query(request.query))

    return handle


def _exporting(table: Callable[[Query], _exports.Rows]) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        pieces = _exports.pieces(table(Query(request.query)))
        piece = await asyncio.to_thread(next, pieces, b"")
        response = web.StreamResponse(headers={"Content-Type": "text/csv; charset=utf-8"})
        response.headers["Content-Disposition"] = f'attachment; filename="{table.__name__}.csv"'
        await response.prepare(request)
        with contextlib.suppress(ConnectionError):  # the download was cancelled
            while piece and request.method == "GET":
                await response.write(piece)
                piece = await asyncio.to_thread(next, pieces, b"")
        return response

    return handle


def _explaining(catalog: Catalog) -> Middleware:
    @web.middleware
    async def explained(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            return await handler(request)
        except web.HTTPNotFound:
            return _guard.refusal(404, "there is nothing at this address")
        except (QueryError, FileNotFoundError, KeyError, RunFileError, OSError) as error:
            if request.writer.output_size:  # a download that is cut off must not look whole
                raise
            is_absent = isinstance(error, FileNotFoundError | KeyError)
            status = 400 if isinstance(error, QueryError) else 404 if is_absent else 422
            return _guard.refusal(status, catalog.described(error))

    return explained
