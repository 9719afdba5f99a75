"""Carries task states, logs and artifacts to the server in the background, and keeps what it could not deliver.

Prefect's own senders retry each item on a dead server, print as they do, and hold up the interpreter's exit until
they are through. Here a step never waits for the server, and every wait for delivery has a limit.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from itertools import accumulate
from typing import Any

from passgate.runner._artifacts import REQUEST_BYTES, size

_BATCHED = ("/events", "/logs/")
_BATCH_SIZE = 200
_PAUSE_SECONDS = 0.5


class Outbox:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: list[tuple[str, Any]] = []
        self._delivered: list[tuple[str, Any]] = []
        self._post: Callable[[str, Any], None] | None = None
        self._hurry = False
        self.error: Exception | None = None
        """Why the latest delivery failed; None if it did not."""

    def add(self, path: str, body: Any) -> None:
        with self._changed:
            self._waiting.append((path, body))
            self._changed.notify_all()

    def open(self, post: Callable[[str, Any], None]) -> None:
        """Deliver through `post` until `close`."""
        with self._changed:
            # A server acknowledges events before it stores them, so one that died may have lost some.
            self._waiting[:0] = [item for item in self._delivered if item[0] == "/events"]
            self._delivered.clear()
            self._post, self.error = post, None
        threading.Thread(target=self._deliver, args=(post,), daemon=True).start()

    def flush(self, seconds: float) -> bool:
        """Wait until all is delivered, a delivery fails or the time is up. True in the first case."""
        with self._changed:
            self._hurry, self.error = True, None
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._waiting or self.error, seconds)
            self._hurry = False
            return not self._waiting

    def close(self) -> None:
        with self._changed:
            self._post = None
            self._changed.notify_all()

    def _deliver(self, post: Callable[[str, Any], None]) -> None:
        while batch := self._next_batch(post):
            path, error = batch[0][0], None
            try:
                post(path, [body for _, body in batch] if path in _BATCHED else batch[0][1])
            except Exception as failure:
                error = failure
            with self._changed:
                if self._post is not post:
                    return
                self.error = error
                if error:
                    self._hurry = False
                else:
                    sent = set(map(id, batch))
                    self._waiting = [item for item in self._waiting if id(item) not in sent]
                    self._delivered += batch
                self._changed.notify_all()

    def _next_batch(self, post: Callable[[str, Any], None]) -> list[tuple[str, Any]]:
        """Empty once the outbox is closed."""
        with self._changed:
            if not self._waiting or self.error:
                self._changed.wait_for(lambda: self._waiting or self._post is not post)
                self._changed.wait_for(lambda: self._hurry or self._post is not post, _PAUSE_SECONDS)
            if self._post is not post:
                return []
            path = self._waiting[0][0]
            batch = [item for item in self._waiting if item[0] == path][: _BATCH_SIZE if path in _BATCHED else 1]
        return batch[: sum(total <= REQUEST_BYTES for total in accumulate(map(size, batch))) or 1]
