"""A server that says when to come back is left alone until then."""

from email.utils import formatdate

import pytest

from passgate.errors import ToolError
from passgate.runner import endpoint
from tests.remote.cloud import cloud


class Clock:
    now = 1_000_000_000

    def monotonic(self):
        return self.now

    time = monotonic

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(endpoint, "time", clock := Clock())
    monkeypatch.setattr(endpoint, "quiet_until", {})
    return clock


@pytest.mark.parametrize(
    ("code", "header", "seconds"),
    [(429, "90", 90), (503, "7", 7), (429, formatdate(Clock.now + 40, usegmt=True), 40), (429, "soon", 0.2)],
)
def test_the_next_request_comes_when_the_server_asked(clock, code, header, seconds):
    with cloud() as server:
        server.refusals.append((code, header))
        endpoint.Endpoint(server.url).call("/health")
    assert (len(server.sizes), clock.now - Clock.now) == (2, pytest.approx(seconds, abs=0.01))


def test_a_call_that_cannot_wait_so_long_says_so_and_later_calls_keep_away_too(clock):
    with cloud() as server:
        server.refusals.append((429, "3600"))
        for _ in range(2):
            with pytest.raises(ToolError, match="Try again in 3,600 s"):
                endpoint.Endpoint(server.url).call("/health")
        assert (len(server.sizes), clock.now) == (1, Clock.now)
        endpoint.Endpoint(server.url).call("/health", patience=120)
    assert clock.now == Clock.now + 3600
