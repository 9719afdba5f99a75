"""Chooses the variables to record, and takes credentials out of their values.

Nothing is computed from these values, so it hides more than the masking of evidence may: whatever could be a secret.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from passgate.analysis.shipped import shipped_data
from passgate.masking.finding import HIDDEN, swap_in_text

_LONGEST = 8000
_URL_USER = re.compile(r"(?<=://)[^\s/]*@|(?<=://)[^\s/:]*:\S*@|(?<![^\s=,;])[\w.-]+:[^\s/@]+@")
_URL_QUERY = re.compile(r"(://[^\s?]*\?)\S+")
_TOKEN = re.compile(
    r"\b(?:Bearer|Basic) +\S+|\b(?:gh[pousr]_|hf_|sk-|xox[a-z]-|AKIA|eyJ)[\w.-]{16,}|-----BEGIN.*", re.S
)


def is_secret(name: str) -> bool:
    return bool(re.search(shipped_data("environment")["secret_names"], name, re.I))


def scrub(value: str, secrets: list[str]) -> str:
    for secret in secrets:
        value = value.replace(secret, HIDDEN)
    if len(value) > _LONGEST:  # cut between entries, since half a credential would not be recognised
        value = value[: max(value.rfind(mark, 0, _LONGEST) for mark in (" ", ":/")) + 1] + "..."
    value = _TOKEN.sub(HIDDEN, _URL_QUERY.sub(rf"\1{HIDDEN}", _URL_USER.sub(f"{HIDDEN}@", value)))
    return swap_in_text(value, lambda _: HIDDEN, lambda name, _: is_secret(name))


def recorded_variables(env: Mapping[str, str]) -> dict[str, str]:
    # Short values are switches such as "1", and PWD is the shell's folder: both occur in harmless values.
    secrets = [value for name, value in env.items() if is_secret(name) and len(value) >= 8 and value[0] != "/"]
    longest_first, patterns = sorted(secrets, key=len, reverse=True), shipped_data("environment")["variables"]
    wanted = (name for name in env if any(fnmatchcase(name, pattern) for pattern in patterns))
    return {name: scrub(env[name], longest_first) for name in wanted if not is_secret(name)}
