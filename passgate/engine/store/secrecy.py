"""Secrets and a run's record: which fields of a journal may hold one, and what is written in its place."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from passgate.errors import InputError
from passgate.language import t
from passgate.masking import mask, store
from passgate.masking.finding import HIDDEN, Swap, swap_in

_SETTINGS = ("overrides", "settings", "closed_with")
_TEXTS = ("message", "facts", "data", "reason", "retried_because", "warnings", "passed_over", "translations")


def flow_without_secrets(frozen: Mapping[str, Any], swap: Swap = store.keep) -> dict[str, Any]:
    params = {key: each | {"default": swap_in(each["default"], swap, key)} for key, each in frozen["params"].items()}
    steps = [step | {part: swap_in(step[part], swap) for part in ("run", "args")} for step in frozen["steps"]]
    return {**frozen, "params": params, "steps": steps}


def entry_without_secrets(entry: Mapping[str, Any], swap: Swap = store.keep) -> dict[str, Any]:
    """Those of its settings and flow are needed again, so they go through `swap`. The rest are gone for good."""
    safe = {**entry, **{key: swap_in(entry[key], swap) for key in _SETTINGS if key in entry}}
    if isinstance(entry.get("flow"), dict):
        safe["flow"] = flow_without_secrets(entry["flow"], swap)
    # A setting of any name may repeat a secret that is known from elsewhere.
    known = [secret.decode(errors="surrogateescape") for secret in mask.current().secrets]

    def swap_known(text: str) -> str:
        for secret in known:
            text = text.replace(secret, swap(secret)) if secret in text else text
        return text

    for key in filter(safe.__contains__, _SETTINGS):
        safe[key] = {name: mask.each_text(value, swap_known) for name, value in safe[key].items()}
    safe |= {key: mask.masked(entry[key]) for key in _TEXTS if key in entry}
    return safe | ({"processes": mask.hidden(entry["processes"])} if "processes" in entry else {})


def learn_from(entries: Iterable[Mapping[str, Any]]) -> None:
    """Journals from before secrets were masked hold them as they were typed."""

    def learn(secret: str) -> str:
        mask.learn({"password": secret})
        return secret

    for entry in entries:
        mask.learn([entry.get(key) for key in (*_SETTINGS, "processes")])
        if isinstance(entry.get("flow"), dict):
            flow_without_secrets(entry["flow"], learn)


def blank(_: str) -> str:
    return HIDDEN


def require_restored(words: Iterable[str | None]) -> None:
    """A command must never be given a reference for the secret itself."""
    if any(word and store.MARK in word for word in words):
        way_on = t("Give it again with `passgate run --set KEY=VALUE`; or, if the flow holds it, start a new run.")
        raise InputError(t("a secret that this run needs is not in {}. {}", store.folder(), way_on))
