"""What every request passes through: who may ask, how much, and the count of what happened."""

import base64
import hmac
import time
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from neurosweep.service.config import ServeConfig, is_loopback
from neurosweep.service.metrics import SCORING, Metrics

HEALTH = ("/ping", "/health", "/ready")
_SMALL_BODY = 64_000
_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'"),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


class Guard:
    """Middleware that checks, limits and counts requests."""

    def __init__(self, app: ASGIApp, config: ServeConfig, metrics: Metrics) -> None:
        self.app, self.config, self.metrics = app, config, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        path, start, status, received = scope["path"], time.perf_counter(), 500, 0
        limit = self.config.body_mb * 10**6 if path in SCORING else _SMALL_BODY

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise _too_large(limit)
            return message

        async def noted(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        refusal = None if path in HEALTH else self._refusal(path, Headers(scope=scope), limit)
        queued = path in SCORING and not refusal
        self.metrics.queued += queued
        try:
            app = (
                JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers) if refusal else self.app
            )
            await app(scope, counted, noted)
        finally:
            self.metrics.queued -= queued
            self.metrics.count_request(path, status, time.perf_counter() - start)

    def _refusal(self, path: str, headers: Headers, limit: int) -> HTTPException | None:
        host = headers.get("host", "")
        if self.config.token:
            if not hmac.compare_digest(_token(headers.get("authorization", "")), self.config.token.encode()):
                advice = "Send the token as `Authorization: Bearer TOKEN`, or in a browser as the password."
                return HTTPException(401, advice, {"WWW-Authenticate": 'Basic realm="neurosweep"'})
        # Any web page can make a browser call a loopback server, directly or through a name that it points here.
        elif not is_loopback(_hostname(host)):
            return HTTPException(403, "Without a token, this server answers only to localhost or a loopback address.")
        if "origin" in headers and headers["origin"].partition("://")[2] != host:
            return HTTPException(403, "Pages from other sites may not call this server.")
        if int(headers.get("content-length", 0)) > limit:
            return _too_large(limit)
        if path in SCORING and self.metrics.queued >= self.config.queue:
            full = f"The queue is full, with {self.config.queue} requests under way. Try again shortly."
            return HTTPException(503, full, {"Retry-After": "1"})
        return None


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"The request's body is larger than the limit of {limit:,} bytes.")


def _token(authorization: str) -> bytes:
    scheme, _, value = authorization.partition(" ")
    try:
        return base64.b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else value.encode("latin-1")
    except ValueError:
        return b""


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
