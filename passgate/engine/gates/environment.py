"""The variables that a target names under `needs_env`. All of a run's steps must be taken with the same values.

They belong to the process that asks, and not to the run. So another value makes no evidence stale and stops no note
or edit: it only keeps that process from taking a step.
"""

from __future__ import annotations

import os
from collections.abc import Mapping

from passgate.engine.reasons import Reason
from passgate.engine.store.run import Run
from passgate.language import clauses, t
from passgate.masking import mask

# These differ between honest shells, and decide nothing about a build.
_NOISE = ("_PROXY", "_SOCK", "SSL_CERT_FILE")


def values(run: Run, env: Mapping[str, str]) -> dict[str, str]:
    """For a step whose gate is open, spelt as the run first had them. Of a secret, only whether it is set."""
    from passgate.engine.flow.settings_files import needed_variables

    names = needed_variables(run.workspace.root, run.history.overrides.get("target"))
    kept = [name for name in names if name != "PATH" and not name.upper().endswith(_NOISE)]
    now = mask.hidden({name: env.get(name, "") for name in kept if not name.startswith("PREFECT_")})
    return {**now, **_recorded(run)}


def _recorded(run: Run) -> dict[str, str]:
    done = (receipt for receipt in run.history.latest.values() if receipt.outcome == "done")
    return {name: value for receipt in done for name, value in receipt.environment.items()}


def changes(run: Run) -> list[Reason]:
    """How this process differs from the one that made the run's evidence."""
    then = _recorded(run)
    # Masking is slow to set up, so `status` does it only for what differs.
    now = {name: value for name in then if (value := os.environ.get(name, "")) != then[name]}
    differences = [
        t("{} was {} and is now {}", name, then[name] or t("unset"), value or t("unset"))
        for name, value in (mask.hidden(now) if now else now).items()
        if _meaning(name, value) != _meaning(name, then[name])
    ]
    if not differences:
        return []
    message = t("The environment is not the one that the earlier steps had: {}.", clauses(differences))
    why = t("Other values may give another build, so the results could not be compared.")
    way_on = t(
        "set them as they were, then `{}` (for an agent: `passgate init --agent NAME`, then start the agent again "
        "with those values); or `{}` makes all evidence again with today's values",
        run.command("run"),
        run.command_to_begin_again(),
    )
    return [Reason("settings", message, None, why, way_on)]


def _meaning(name: str, value: str) -> object:
    """A set-up script that is read twice repeats its folders, and a folder has many spellings."""
    if not name.endswith("PATH"):
        return value.split()
    return list(dict.fromkeys(os.path.realpath(part) if part[0] == "/" else part for part in value.split(":") if part))
