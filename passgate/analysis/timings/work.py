"""A measurement's count of instructions, for those who read its facts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from passgate.language import t


def by_instructions(measured: Mapping[str, Any]) -> bool:
    """Whether the verdict claims less work, and not less time."""
    return measured.get("metric") == "instructions"


def claimed(measured: Mapping[str, Any]) -> Mapping[str, Any]:
    """The facts whose `gain` and `low` the verdict rests on."""
    return measured["instructions"] if by_instructions(measured) else measured


def claim_in_words(name: str, measured: Mapping[str, Any]) -> str:
    """Of a measurement by instructions, as a title or a clause."""
    if measured["verdict"] != "faster":
        return t("{}: less work is not proven", name)
    if measured["instructions"]["scope"] == "process":
        return t("{} does less work: {:.1%} fewer instructions in the whole process", name, claimed(measured)["gain"])
    return t("{} does less work: {:.1%} fewer instructions", name, claimed(measured)["gain"])


def in_words(measured: Mapping[str, Any]) -> str:
    """The count, or why there is none; empty if none was tried."""
    if not (counted := measured.get("instructions")):
        return t("Instructions were not counted. {}", why) if (why := measured.get("not_counted")) else ""
    gain = counted["gain"]
    change = t("{:.1%} fewer", gain) if gain >= 0 else t("{:.1%} more", -gain)
    tool = "callgrind" if counted["tool"] == "callgrind" else t("hardware counters")
    how = t("{}, at size {:,}", tool, counted["size"]) if counted["size"] else tool
    figures = counted["before"], counted["after"], change, how
    if counted["scope"] == "pass":
        return t("Instructions inside the Pass: {:,} to {:,}, {} ({}).", *figures)
    return t("Instructions in the whole process: {:,} to {:,}, {} ({}).", *figures)
