"""Finds passgate's own English in output that should be Chinese."""

import re
from functools import cache

from passgate.language import catalogue

_FIELD = re.compile(r"\{[{%].*?[%}]\}|\{[^{}]*\}|`[^`]*`")


@cache
def _phrases():
    """Each run of three words that a message has, and its translation lacks."""
    return {
        phrase
        for english, chinese in catalogue().items()
        for part in _FIELD.split(english)
        for phrase in re.findall(r"\b(?=([A-Za-z]+ [a-z]+ [a-z]+)\b)", part)
        if phrase not in chinese
    }


def english_in(text):
    """The lines that hold such a phrase."""
    return [
        line
        for line in text.splitlines()
        if not _phrases().isdisjoint(re.findall(r"\b(?=([A-Za-z]+ [a-z]+ [a-z]+)\b)", line))
    ]
