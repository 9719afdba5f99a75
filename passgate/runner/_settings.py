"""The environment variables that configure Prefect, for the client and for the embedded server."""

from __future__ import annotations

import os
from pathlib import Path

_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",  # the server's heartbeat ignores DO_NOT_TRACK
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}
_CLIENT = {
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "false",
    "PREFECT_DEBUG_MODE": "false",
    "PREFECT_LOGGING_LEVEL": "CRITICAL",
    "PREFECT_INTERNAL_LOGGING_LEVEL": "CRITICAL",
    # Prefect's log sender prints to stderr when the server is gone. The outbox carries our logs.
    "PREFECT_LOGGING_TO_API_ENABLED": "false",
    # Its retries wait for a minute on a dead server. `execute` reconnects by itself.
    "PREFECT_CLIENT_MAX_RETRIES": "0",
}
_UNUSED_SERVICES = (
    *("FOREMAN", "LATE_RUNS", "REPOSSESSOR", "SCHEDULER", "TRIGGERS"),
    *("CANCELLATION_CLEANUP", "CLEANUP_RECONCILER", "PAUSE_EXPIRATIONS"),
)
# Not a list of addresses: httpx sets up every proxy that it might use, and fails on a SOCKS one.
_NO_PROXY = {"NO_PROXY": "*", "no_proxy": "*"}


def _isolated(folder: Path) -> dict[str, str]:
    """This process's environment without the user's Prefect settings, profiles and proxies."""
    kept = {name: value for name, value in os.environ.items() if not name.upper().startswith("PREFECT_")}
    kept.pop("SSL_CERT_FILE", None)  # Prefect loads it even for plain HTTP
    return kept | _NO_TELEMETRY | _NO_PROXY | {"PREFECT_HOME": str(folder)}


def for_embedded_client(folder: Path) -> dict[str, str]:
    unneeded = {"PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false", "PREFECT_CLIENT_CSRF_SUPPORT_ENABLED": "false"}
    return _isolated(folder) | _CLIENT | unneeded


def for_chosen_client(*, on_loopback: bool) -> dict[str, str]:
    return dict(os.environ) | _NO_TELEMETRY | _CLIENT | (_NO_PROXY if on_loopback else {})


def for_server(folder: Path, url: str) -> dict[str, str]:
    # A run finds its leftover children by PASSGATE_OWNER_*, and the server outlives the run that started it.
    kept = {name: value for name, value in _isolated(folder).items() if not name.startswith("PASSGATE_OWNER_")}
    return {
        **kept,
        **{f"PREFECT_SERVER_SERVICES_{service}_ENABLED": "false" for service in _UNUSED_SERVICES},
        # Relative to the server's own folder, whose path may hold characters that mean something in a URL.
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": "sqlite+aiosqlite:///prefect.db",
        "PREFECT_SERVER_DATABASE_MIGRATE_ON_START": "false",  # the daemon does it, when it is due
        "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
        # The default is a transaction for each event, three to a task.
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "200",
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "200",
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": url,
        "PREFECT_SERVER_UI_API_URL": f"{url}/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui"),  # the default is inside site-packages
    }
