"""The sizes at which a workload is run."""

from __future__ import annotations

from passgate.task import Settings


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
