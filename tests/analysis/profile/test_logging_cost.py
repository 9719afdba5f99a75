import numpy
import pytest

from passgate.analysis.profile.logging_cost import Logging, logger_depth, logging_in, split_gain
from passgate.analysis.profile.model import Profile
from passgate.engine.flow.loader import built_in_params

DEFAULT = built_in_params()["profile.logging"].default


def test_the_default_knows_loggers_and_not_logarithms():
    depth = logger_depth(DEFAULT)
    loggers = ["minigraph::Log(int, char const*, ...)", "spdlog::logger::log_", "google::LogMessage::Flush", "log_info"]
    others = ["log", "std::log", "log2f", "LogicalTensor::Dump", "LogSoftmax::Run", "Prolog", "f(Logger::Level)"]
    assert [name for name in loggers + others if depth(("Pass::Run", name))] == loggers
    assert depth(("LoggerPass::Log", "malloc")) is None


def test_formatting_counts_where_its_caller_logs():
    stacks = {("Run", "A", "Log", "write"): 30, ("Run", "A", "ToString"): 10, ("Run", "B", "ToString"): 60}
    found = logging_in(Profile(stacks), DEFAULT, 30, 5)
    assert (found.share, found.arguments) == pytest.approx((0.4, 0.1))


def refused(logging, work, lines):
    """How often, in 2,000 pairs of profiles, for a Pass that was 0.36 logging, 0.64 work and 10,000 lines."""
    coin, count = numpy.random.default_rng(1), 0
    gain = 1 - logging - work
    for then, now in coin.binomial(600, [0.36, logging / (logging + work)], (2000, 2)):
        before, after = Logging(then / 600, 0, 600, then, 10_000), Logging(now / 600, 0, 600, now, lines)
        count += split_gain(before, after, gain, gain - 0.015, 0.99).only_logging
    return count / 2000


@pytest.mark.parametrize(
    ("logging", "work", "lines"),
    [(0.36, 0.61, 10_000), (0.36, 0.54, 10_000), (0.359, 0.61, 9_970), (0.36, 0.1, 10_000), (0, 0.4, 0)],
)
def test_a_real_gain_is_not_refused(logging, work, lines):
    assert refused(logging, work, lines) == 0


@pytest.mark.parametrize(("logging", "lines"), [(0, 0), (0.18, 5000), (0.306, 8500), (0.12, 10_000)])
def test_fewer_or_cheaper_lines_are_refused(logging, lines):
    assert refused(logging, 0.64, lines) > 0.93


def test_formatting_that_goes_while_every_line_stays_is_a_real_gain():
    before, after = Logging(0.5, 0.4, 600, 60, 100), Logging(1 / 6, 0, 600, 100, 100)
    assert not split_gain(before, after, 0.4, 0.38, 0.99).only_logging
