"""What a request must show before any page sees it."""

from collections.abc import Callable, Iterable
from hmac import compare_digest
from secrets import token_urlsafe
from threading import Lock
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug import Request, Response
from werkzeug.datastructures import Headers
from werkzeug.utils import redirect

from loadflock.language import LANGUAGES, Phrase

LOOPBACK = "127.0.0.1"

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data: blob:; connect-src 'self'; frame-src 'self'; frame-ancestors 'self'; "
    "form-action 'self'; base-uri 'none'"
)
# A report carries its own scripts. It may neither send anything nor fill in a form.
REPORT_POLICY = (
    "default-src 'none'; script-src 'self' 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'unsafe-inline'; img-src data: blob:; frame-ancestors 'self'; "
    "form-action 'none'; base-uri 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Serves a site below a secret path, to this machine's own pages alone.

    The secret is in the path because a cookie would go to every other server on this machine.
    The browser is started with a ticket that works once, since any user can read a command line.
    """

    def __init__(self, site: WSGIApplication) -> None:
        self._site = site
        self.secret, self.ticket = token_urlsafe(24), token_urlsafe(24)
        self._ticket_use = Lock()  # taken once, and never given back

    def __call__(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        return self._answerer(environ)(environ, _with_headers(start))

    def _answerer(self, environ: WSGIEnvironment) -> WSGIApplication:
        if not _is_from_here(Request(environ)):
            return _refusal("app.wrong_origin")
        key, slash, rest = environ["PATH_INFO"].removeprefix("/").partition("/")
        if _same(key, self.ticket) and self._ticket_use.acquire(blocking=False):
            return redirect(f"/{self.secret}/", 303)
        if not _same(key, self.secret):
            return _refusal("app.wrong_secret")
        environ |= {"SCRIPT_NAME": f"/{key}", "PATH_INFO": slash + rest}
        return self._site


def _is_from_here(request: Request) -> bool:
    """Check the Host, which a rebound DNS name would change, and the Origin of any page."""
    port, host = request.environ["SERVER_PORT"], request.headers.get("Host")
    if host not in (f"{LOOPBACK}:{port}", f"localhost:{port}"):
        return False
    if request.origin is None:
        return request.method in ("GET", "HEAD")
    return request.origin == f"http://{host}"


def _same(given: str, secret: str) -> bool:
    return compare_digest(given.encode(), secret.encode())


def _refusal(key: str) -> Response:
    return Response("\n".join(map(Phrase(key).render, LANGUAGES)), 403)


def _with_headers(start: StartResponse) -> StartResponse:
    def start_with_headers(status: str, own: Any, *more: Any) -> Callable[[bytes], object]:
        headers = Headers(own)
        for name, value in _HEADERS.items():
            headers.setdefault(name, value)
        return start(status, headers.to_wsgi_list(), *more)

    return start_with_headers
