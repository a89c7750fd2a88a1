"""What every request must pass, and what every answer carries."""

from __future__ import annotations

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from rushlight.dashboard._access import Door

#: In bytes, the address and each header. Other servers on this host leave their cookies there.
MOST_LINE, MOST_HEADER, MOST_HEADERS = 8190, 16_380, 64

_HEADERS = {
    # Plotly styles its charts inline. No script is inline, and nothing comes from another host.
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        "object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)


def guard(door: Door) -> Middleware:
    access, cookie = door.access, f"rushlight-{door.port}"  # cookies are not kept apart by port

    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not access.allows_host(request.headers.get("Host", "")):
            return refusal(403, "the Host header must be localhost or a loopback address")
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        tokens = request.query.get("token", ""), bearer, request.cookies.get(cookie, "")
        if not any(map(access.allows_token, tokens)):
            return refusal(401, "open the address that the dashboard printed, with its token")
        if request.method not in ("GET", "HEAD"):
            return refusal(405, "the dashboard only reads: use GET")
        if request.body_exists:
            return refusal(413, "a request has no body")
        response = await handler(request)
        if access.token and access.allows_token(tokens[0]) and not response.prepared:
            response.set_cookie(cookie, access.token, httponly=True, samesite="Lax")
        return response

    return guarded


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
