"""The sizes at which a workload is run."""

from __future__ import annotations

from collections.abc import Iterator

from passgate.task import Settings, Setup, SetupCheck

_FEWEST, _MOST = 3, 20


def working_size(params: Settings) -> int | None:
    """The size for every step but growth's."""
    given = params["workload.size"]
    if given or "scale.sizes" not in params.params:
        return int(given) if given else None
    return max(params["scale.sizes"], default=None)


def growth_sizes(params: Settings) -> list[int]:
    size = params["workload.size"]
    below = (size // part for part in (1, 3, 10, 30)) if size else ()
    return sorted(set(params["scale.sizes"] or filter(None, below)))


def check(setup: Setup) -> Iterator[SetupCheck]:
    params, sizes = setup.params, growth_sizes(setup.params)
    if not sizes or not params["scale.enabled"]:
        way_on = "--set scale.sizes=1000,3000,10000" if params["scale.enabled"] else "--set scale.enabled=true"
        key = "scale.gate" if params["scale.gate"] else "scale.target"
        yield SetupCheck("error", f"{key} is set, but growth is not measured. Remove it, or use: {way_on}")
    elif not _FEWEST <= len(sizes) <= _MOST or sizes[-1] < 2 * sizes[0]:
        yield SetupCheck(
            "error",
            f"scale.sizes needs {_FEWEST} to {_MOST} different sizes, the largest at least twice the smallest, such as "
            "1000,3000,10000.",
        )
    elif not setup.mentions(str([params[f"workload.{key}"] for key in ("command", "args", "env")]), "size"):
        yield SetupCheck("error", "scale.sizes is set, but not used. Put {{size}} in workload.args, or remove it.")
    if params["scale.gate"] and params["goal.gain"] and not params["goal.time"]:
        yield SetupCheck("error", "scale.gate needs a time for the Pass, and goal.gain gives none. Set goal.time.")
