"""Checking a regular expression that a user has put into a setting."""

from __future__ import annotations

import re
from collections.abc import Sequence

from passgate.errors import InputError, near_miss
from passgate.language import joined, listed, t


def compile_setting(setting: str, text: str, required: Sequence[str], optional: Sequence[str]) -> re.Pattern[str]:
    try:
        compiled = re.compile(text.rstrip("\n"))  # a YAML block ends in a newline, which no line holds
    except (re.error, OverflowError, RecursionError) as error:
        way_on = t("Use Python's syntax, where a group is (?P<name>...).")
        raise InputError(t("{} is not a regular expression: {}. {}", setting, error, way_on)) from error
    known = [*required, *optional]
    if strange := next((group for group in compiled.groupindex if group not in known), None):
        cause = t("{} has a group '{}', which means nothing.", setting, strange) + near_miss(strange, known)
        raise InputError(t("{} Known: {}", cause, listed(known)))
    if missing := [f"(?P<{group}>...)" for group in required if group not in compiled.groupindex]:
        raise InputError(t("{} lacks a named group. Add {}.", setting, joined(missing, " and ", " 和 ")))
    return compiled
