"""A Prefect server's address, and single requests to it that do not pay for importing Prefect."""

from __future__ import annotations

import base64
import http.client
import json
import os
import re
import ssl
import time
import urllib.error
import urllib.request
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from passgate.errors import InputError, ToolError
from passgate.language import t, translated
from passgate.masking import mask

NETWORK_ERRORS = (OSError, http.client.HTTPException)
MAX_BODY_BYTES = 5 << 20
"""What Prefect Cloud takes in one request."""

quiet_until: dict[str, float] = {}
"""By server, the time before which it has asked this process for no more requests."""


@dataclass(frozen=True)
class Endpoint:
    api_url: str
    password: str | None = field(default=None, repr=False)
    key: str | None = field(default=None, repr=False)

    @property
    def on_loopback(self) -> bool:
        return urlsplit(self.api_url).hostname in ("127.0.0.1", "::1", "localhost")

    @property
    def ui_url(self) -> str:
        return self.api_url.removesuffix("/api")

    def page_of(self, flow_run_id: str | None) -> str:
        """The UI's address, at a flow run if one is named. PREFECT_UI_URL is for a chosen server's UI."""
        embedded = self != chosen()
        base = self.ui_url if embedded else os.environ.get("PREFECT_UI_URL", "").rstrip("/") or self.ui_url
        if not flow_run_id:
            return base
        version = "/v2" if embedded else ""  # a plain link opens the older UI, which alone every server has
        return f"{base}{version}/runs/flow-run/{quote(flow_run_id)}?tab=Logs"

    def request(self, path: str, body: object = None, *, timeout: float, method: str | None = None) -> bytes:
        """By default GET, or POST when there is a body. Raises one of NETWORK_ERRORS unless the server accepts it."""
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.api_url + path, data, {"Content-Type": "application/json"}, method=method)
        login = self.password and f"Basic {base64.b64encode(self.password.encode()).decode()}"
        if login or self.key:
            request.add_unredirected_header("Authorization", login or f"Bearer {self.key}")
        proxies = urllib.request.ProxyHandler({} if self.on_loopback else None)
        with urllib.request.build_opener(proxies).open(request, timeout=timeout) as response:
            return bytes(response.read())

    def call(
        self, path: str, body: object = None, *, method: str | None = None, unless: int = 0, patience: float = 3
    ) -> Any:
        """The server's answer in JSON; None if its status is `unless`. A call must bear repeating.

        A server that fails is tried for `patience` seconds, a busy one 20 times as long, and one that says when to
        come back 100 times as long.
        """
        began, pause, url = time.monotonic(), 0.1, self.api_url
        while True:
            if (wait := quiet_until.get(url, 0) - time.monotonic()) > 0:
                if time.monotonic() + wait - began > 100 * patience:
                    raise ToolError(t("the Prefect server at {} limits requests. Try again in {:,.0f} s.", url, wait))
                time.sleep(wait)
            limit = patience
            try:
                return json.loads(self.request(path, body, method=method, timeout=120) or "null")
            except urllib.error.HTTPError as error:
                if error.code == unless:
                    return None
                cause = t("{} answers {} {}", path, error.code, error.read(1000).decode(errors="replace"))
                if error.code in (429, 503):  # as it also answers while SQLite is busy
                    if (wait := retry_after(error.headers.get("Retry-After", ""))) > 0:
                        quiet_until[url] = time.monotonic() + wait
                        continue
                    limit *= 20
                elif error.code < 500:
                    login = error.code in (401, 403)
                    way_on = t("Check PREFECT_API_AUTH_STRING or PREFECT_API_KEY.") if login else t("Fix that.")
                    raise InputError(t("the Prefect server at {}: {}. {}", url, cause, way_on)) from error
            except NETWORK_ERRORS as error:
                cause = _cause(error)
            except ValueError:
                cause = t("{} does not answer in JSON", path)
            if time.monotonic() - began >= limit:
                way_on = t("Check PREFECT_API_URL and the server, then run the command again.")
                raise ToolError(t("the Prefect server at {} failed: {}. {}", url, cause, way_on))
            time.sleep(pause := min(2 * pause, 2))


def retry_after(header: str) -> float:
    """In seconds. HTTP also allows a date."""
    with suppress(ValueError):
        return float(header)
    with suppress(ValueError):
        return parsedate_to_datetime(header).timestamp() - time.time()
    return 0


def _cause(error: Exception) -> str:
    cause = getattr(error, "reason", error)
    return translated(getattr(cause, "strerror", None) or str(cause))


def legal_name(name: str) -> str:
    """Prefect forbids some characters in the names of flows and deployments."""
    return re.sub(r"[/%&<>]", "-", storable(name))


def storable(text: str, limit: int = 10_000) -> str:
    """A file name that is not UTF-8 cannot go into JSON, nor a NUL into PostgreSQL, nor a secret anywhere."""
    return mask.current().text(text)[:limit].replace("\0", "?").encode(errors="replace").decode()


def paused_name(state: str, step: str | None) -> str:
    """AwaitingRootCause, Refused, Ready."""
    words = re.findall(r"[^\W_]+", f"awaiting {step or 'input'}" if state == "waiting" else state)
    return "".join(word.capitalize() for word in words)


def chosen() -> Endpoint | None:
    """The server that PREFECT_API_URL selects, if it is set."""
    if not (url := os.environ.get("PREFECT_API_URL", "").strip().rstrip("/")):
        return None
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        way_on = t("Correct it, or unset it to use the embedded server.")
        raise InputError(t("PREFECT_API_URL is not an address like https://HOST:PORT/api. {}", way_on))
    # A password in the URL must stay out of messages.
    login, _, host = parts.netloc.rpartition("@")
    password = unquote(login) or os.environ.get("PREFECT_API_AUTH_STRING")
    return Endpoint(parts._replace(netloc=host).geturl(), password, os.environ.get("PREFECT_API_KEY"))


def require_reachable(endpoint: Endpoint) -> None:
    """Fail at once where nothing answers. Logins and certificates are left to Prefect, which has settings for them."""
    try:
        endpoint.request("/health", timeout=5)
    except NETWORK_ERRORS as error:
        cause = getattr(error, "reason", error)
        if not isinstance(error, urllib.error.HTTPError) and not isinstance(cause, ssl.SSLError):
            way_on = t("Start it, or unset PREFECT_API_URL to use the embedded server. Then `passgate run` resumes.")
            message = t("cannot reach the Prefect server at {} ({}). {}", endpoint.api_url, _cause(error), way_on)
            raise ToolError(message) from error
