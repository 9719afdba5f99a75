"""A Prefect server's address, and single requests to it that do not pay for importing Prefect."""

from __future__ import annotations

import base64
import http.client
import json
import os
import re
import ssl
import urllib.error
import urllib.request
from dataclasses import dataclass, field
from urllib.parse import quote, unquote, urlsplit

from passgate.errors import InputError, ToolError
from passgate.masking import mask

NETWORK_ERRORS = (OSError, http.client.HTTPException)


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
        if self.password:
            request.add_unredirected_header(
                "Authorization", f"Basic {base64.b64encode(self.password.encode()).decode()}"
            )
        elif self.key:
            request.add_unredirected_header("Authorization", f"Bearer {self.key}")
        proxies = urllib.request.ProxyHandler({} if self.on_loopback else None)
        with urllib.request.build_opener(proxies).open(request, timeout=timeout) as response:
            return bytes(response.read())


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
        raise InputError(
            "PREFECT_API_URL is not an address like https://HOST:PORT/api. "
            "Correct it, or unset it to use the embedded server."
        )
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
            raise ToolError(
                f"cannot reach the Prefect server at {endpoint.api_url} ({cause}). Start it, or unset "
                "PREFECT_API_URL to use the embedded server. Then `passgate run` resumes the run."
            ) from error
