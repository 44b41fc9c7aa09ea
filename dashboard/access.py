"""Who may see and do what. Every request passes `_admit` before any route or callback runs."""

import hmac
import os
import secrets
import threading
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any, Literal, TypeVar, cast
from urllib.parse import urlsplit

from cachetools import TTLCache
from flask import Flask, Response, abort, g, has_request_context, request, session
from markupsafe import escape
from werkzeug.middleware.proxy_fix import ProxyFix

from mosaics.dashboard.config import LOOPBACK, UNGUARDED, Config
from mosaics.engine.data import store

Role = Literal["owner", "viewer", "public"]
Function = TypeVar("Function", bound=Callable[..., Any])
LOCAL = "MOSAICS_LOCAL"  # in Flask's config, once `serve` has bound to loopback
_TRIES, _ALL_TRIES, _PAUSE = 10, 200, 300  # failed logins by one address and by all, in seconds
_MAX_REQUEST = 2**25  # bytes; uploads come in smaller pieces
_HEADERS = {
    # Dash and its components need inline code; the point here is that nothing leaves this origin.
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "
    "frame-ancestors 'self'; form-action 'self'; base-uri 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_LOGIN = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Mosaics</title>
<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">
<style>:root{{color-scheme:light dark}}form{{width:17rem;margin:22vh auto;display:grid;gap:.7rem;
font:15px system-ui}}input,button{{font:inherit;padding:.45rem}}p{{margin:0;color:#d9822b}}</style>
<form method="post"><h1>Mosaics</h1><input hidden autocomplete="username" value="mosaics">
<label for="password">Password</label>
<input id="password" name="password" type="password"
autocomplete="current-password" autofocus required>
<button>Log in</button><p role="alert">{}</p></form></html>"""


def role() -> Role:
    """Outside a request it is the command line, or a job that a request was allowed to start."""
    return g.role if has_request_context() else "owner"


def sees_rows() -> bool:
    """Whether any single asset's values may be shown."""
    return role() != "public"


def owner_only(function: Function) -> Function:
    @wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        if role() != "owner":
            abort(403, "Only an owner can change the data sets.")
        return function(*arguments, **keywords)

    return cast(Function, checked)


def _text(words: str, status: int) -> Response:
    return Response(words, status, mimetype="text/plain")


def _secret(config: Config) -> bytes:
    """Sessions outlive a restart, and end when a password changes."""
    path = store.home() / "secret"
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.is_file() or path.stat().st_size < 32:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
            file.write(secrets.token_hex(32))
    passwords = repr((config.password, config.viewer_password)).encode()
    return hmac.digest(path.read_bytes(), passwords, "sha256")


class Gate:
    def __init__(self, server: Flask, config: Config) -> None:
        self._server, self._config, self._lock = server, config, threading.Lock()
        self._failures: TTLCache[str, list[int]] = TTLCache(10 * _ALL_TRIES, _PAUSE)
        if config.password or config.viewer_password:
            server.secret_key = _secret(config)
        server.config.update(
            MAX_CONTENT_LENGTH=_MAX_REQUEST,
            PERMANENT_SESSION_LIFETIME=timedelta(days=14),
            SESSION_COOKIE_NAME="mosaics",
            SESSION_COOKIE_PATH=config.prefix,
            SESSION_COOKIE_SAMESITE="Lax",
            SESSION_REFRESH_EACH_REQUEST=False,
        )
        server.session_interface.get_cookie_secure = lambda app: request.is_secure  # type: ignore[method-assign]
        if n := config.proxies:
            server.wsgi_app = ProxyFix(server.wsgi_app, x_for=n, x_proto=n, x_host=n)  # type: ignore[method-assign]
        server.before_request_funcs.setdefault(None, []).insert(0, self._admit)
        server.after_request(_with_headers)

    def _admit(self) -> Response | None:
        config, g.role = self._config, "public"
        forwarded = any(name in request.headers for name in ("X-Forwarded-For", "Forwarded"))
        if not config.guarded and (forwarded or not self._server.config.get(LOCAL)):
            return _text(UNGUARDED, 403)
        if request.path in ("/healthz", f"{config.prefix}healthz"):
            return _text("ok", 200)
        if refusal := self._from_elsewhere():
            return refusal
        if not config.guarded:
            g.role = "owner"
            return None
        if request.path == f"{config.prefix}logout" and request.method == "POST":
            if self._server.secret_key:
                session.clear()
            return Response(status=303, headers={"Location": config.prefix})
        known = session.get("role")
        if request.path == f"{config.prefix}login" or not (known or config.public):
            return self._log_in()
        g.role = known or "public"
        return None

    def _from_elsewhere(self) -> Response | None:
        """Another site could point its own name at this server, or post to it from a page."""
        hosts = (*LOOPBACK, *self._config.hosts * self._config.guarded)
        if urlsplit(f"//{request.host}").hostname not in hosts:
            return _text("This host name is not in MOSAICS_HOSTS.", 400)
        origin = request.headers.get("Origin")
        if origin and origin.partition("://")[2].lower() != request.host.lower():
            return _text("Requests from another origin are refused.", 403)
        return None

    def _log_in(self) -> Response:
        """The form stands at the address that was asked for, so that a link survives it."""
        if request.method == "POST" and request.mimetype == "application/x-www-form-urlencoded":
            return self._check(request.form.get("password", ""))
        if request.method == "GET" and "text/html" in request.headers.get("Accept", ""):
            return Response(_LOGIN.format(""), 200 if request.path.endswith("/login") else 401)
        return _text("Log in first.", 401)

    def _check(self, given: str) -> Response:
        config, address = self._config, str(request.remote_addr)
        passwords = {"owner": config.password, "viewer": config.viewer_password}
        with self._lock:
            own, everyone = (self._failures.setdefault(key, [0]) for key in (address, "all"))
            if own[0] >= _TRIES or everyone[0] >= _ALL_TRIES:
                page = _LOGIN.format(escape("Too many wrong passwords; try again in five minutes."))
                return Response(page, 429, {"Retry-After": str(_PAUSE)})
            found = [
                r
                for r, p in passwords.items()
                if p and hmac.compare_digest(p.encode(), given.encode())
            ]
            if not found:
                own[0] += 1
                everyone[0] += 1
                return Response(_LOGIN.format("That is not the password."), 401)
        session.clear()
        session["role"], session.permanent = found[0], True
        here = "?" + request.query_string.decode("latin-1")
        return Response(
            status=303,
            headers={"Location": config.prefix if request.path.endswith("/login") else here},
        )


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
