"""The advice in config/advice.yaml, and which of it a stack calls for."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from typing import Any

import yaml

from passgate._util.resources import shipped
from passgate.analysis.profile.model import Stack
from passgate.analysis.profile.names import qualified_name
from passgate.errors import InputError

LANGUAGES = ("en", "zh")


@dataclass(frozen=True)
class Pattern:
    """A kind of change that has made a PyPTO Pass faster."""

    pattern: str
    fits: str
    pass_name: str
    commit: str


@functools.cache
def _book() -> Any:
    return yaml.safe_load(shipped("config", "advice.yaml").read_text(encoding="utf-8"))


def _in_language(entry: Any, language: str) -> Any:
    if language not in LANGUAGES:
        raise InputError(f"there is no advice in the language '{language}'. Choose from: {', '.join(LANGUAGES)}.")
    return entry[language]


def advice_text(id: str, language: str = "en") -> tuple[str, str]:
    """The likely cause, as a phrase, and the remedy, as a sentence."""
    text = _in_language(_book()["advice"][id], language)
    return text["cause"], text["remedy"]


def proven_patterns(language: str = "en") -> list[Pattern]:
    return [
        Pattern(**_in_language(entry, language), pass_name=entry["pass"], commit=entry["commit"])
        for entry in _book()["patterns"]
    ]


def resource(id: str) -> str:
    """Whether time under this advice counts as compute, memory or io."""
    return str(_book()["advice"][id].get("bound", "compute"))


@functools.lru_cache(maxsize=1 << 16)
def _first_match(name: str) -> tuple[int, str] | None:
    for rank, (id, entry) in enumerate(_book()["advice"].items()):
        if "frames" in entry and re.search(entry["frames"], qualified_name(name)):
            return rank, id
    return None


def advice_for(library_frames: Stack) -> str:
    """The id of the advice for a sample, from the frames below the project's own code."""
    if not library_frames:
        return "own-loop"
    return min(filter(None, map(_first_match, library_frames)), default=(0, "unnamed"))[1]
