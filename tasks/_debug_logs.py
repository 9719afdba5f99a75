"""The logs that a debug run has recorded, by the names under which notes cite them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from passgate.analysis.failures.digest import digest
from passgate.analysis.verdicts import plain
from passgate.engine.context import Context
from passgate.engine.slots import Slot
from passgate.templating import render

DIGEST = "digest.md"
BUILD_LOG = "build.log"


def recorded_logs(slots: list[Slot], before: Slot) -> dict[str, Path]:
    """Those of the steps before this one, newest first. A log that is named after its step needs no folder."""
    logs: dict[str, Path] = {}
    for slot in reversed(slots[: slots.index(before)]):
        if slot.state == "done" and slot.dir and slot.receipt and not slot.step.waits:
            names = (name for name in slot.receipt.files if name.endswith(".log"))
            for name in sorted(names, key=lambda name: name == BUILD_LOG):
                logs.setdefault(name if name.startswith(slot.step.id) else f"{slot.step.id}/{name}", slot.dir / name)
    return logs


def write_digest(context: Context, log: Path) -> dict[str, Any]:
    result: dict[str, Any] = plain(digest(log))
    text = render("findings/digest.md.j2", result=result | {"log": log.name}, zh=context.params["language"] == "zh")
    (context.out / DIGEST).write_text(f"{text.strip()}\n", encoding="utf-8")
    return {"log": log.name, "digest": result["summary"]}
