"""Has a command's PyTorch model dumped by msprobe, and says what came of it."""

from __future__ import annotations

import json
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from passgate.analysis.dumps.read import find_dumps, read_dump
from passgate.analysis.python_hook import hook_python
from passgate.analysis.verdicts import Judgement, Verdict
from passgate.errors import InputError, near_miss
from passgate.language import listed, sentences, t

_DEFAULTS = {
    "task": "tensor",
    "rank": [],
    "level": "mix",
    "risk_level": "ALL",  # the default leaves casts out, and a cast is where fp16 often overflows
    "tensor": {"scope": [], "list": [], "data_mode": ["all"]},
}


@dataclass(frozen=True)
class Captured(Judgement):
    dump: Path
    model: str | None
    steps: list[int]
    forward_calls: int
    backward_calls: int
    bytes: int


def msprobe_config(dump: Path, own: Path | None = None) -> dict[str, Any]:
    """Every tensor, unless the user's own file says otherwise. The folder and the steps are passgate's to choose."""
    chosen: object = {}
    if own:
        way = t("Give msprobe's config.json.")
        try:
            chosen = json.loads(own.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise InputError(sentences([t("{} cannot be read as JSON: {}.", own, error), way])) from None
    if not isinstance(chosen, dict):
        raise InputError(sentences([t("{} holds no JSON object.", own), way]))
    return _DEFAULTS | chosen | {"dump_path": str(dump), "step": []}


@dataclass(frozen=True)
class Recording:
    dump: Path
    model: str | None
    steps: Sequence[int]
    env: dict[str, str]
    """What to add to the command's variables."""
    _folder: Path

    def result(self, failure: str | None) -> Captured:
        """`failure` says how the command failed, if it did. Raises if the set-up is at fault."""
        events: dict[str, list[str]] = defaultdict(list)
        for event, detail in map(json.loads, (self._folder / "events").read_text().splitlines()):
            events[event] += [detail] * (detail not in events[event])
        _check_set_up(events)
        for step in self._folder.glob("dump/*"):
            shutil.move(step, self.dump)
        calls: Counter[str] = Counter()
        steps = set()
        for dump in map(read_dump, find_dumps(self.dump) if any(self.dump.glob("step*")) else []):
            calls.update(operator.direction for operator in dump.operators)
            steps |= {dump.step or 0} if dump.operators else set()
        model = next(iter(events["model"]), None)
        size = sum(file.stat().st_size for file in self.dump.rglob("*") if file.is_file())
        counts = calls["forward"], calls["backward"], size / 1e6
        summary = t("Recorded {} into {}: {:,} forward and {:,} backward calls, {:,.1f} MB.", model, self.dump, *counts)
        verdict: Verdict = "pass"
        reasons = list(self._cautions(events))
        if failure:
            verdict, reasons = "fail", [t("The program failed ({}), so the dump may be cut short.", failure)]
            summary = summary if calls else t("The program failed ({}), and nothing was recorded.", failure)
            reasons = reasons if calls else [summary]
        elif set(self.steps) - steps:
            verdict, reasons = "inconclusive", [self._why_lacking(events)]
            summary = summary if calls else t("Nothing was recorded.")
        elif reasons:
            verdict = "warning"
        return Captured(verdict, summary, reasons, [], self.dump, model, sorted(steps), *counts[:2], size)

    def _cautions(self, events: Mapping[str, list[str]]) -> Iterator[str]:
        if not self.model and (others := [name for name in events["ran"] if name not in events["model"]]):
            yield t("These models ran too: {}. To record one of them, use --model CLASS.", listed(others))
        if events["compiled"]:
            yield t(
                "torch.compile was left out, since msprobe cannot see into a graph. A fault of the compiler is missed."
            )

    def _why_lacking(self, events: Mapping[str, list[str]]) -> str:
        if not events["torch"]:
            why = t("No Python process imported torch.")
            way = t("The command must run Python on this machine, without -I, -E or -S, and keep PYTHONPATH.")
            return sentences([why, way])
        if not events["ran"]:
            return t("No torch.nn.Module with weights was called. Run the model, and not a TorchScript copy of it.")
        if not events["model"]:
            why = t("No model of the class {} ran. These did: {}.", self.model, listed(events["ran"]))
            return why + near_miss(self.model or "", events["ran"])
        if (count := len(events["step"])) <= max(self.steps):
            return t("The model was called {:# time|# times}, and the first step is 0. Choose an earlier step.", count)
        return t("msprobe wrote no calls. See its messages, and do not run the model in a forked process.")


def _check_set_up(events: Mapping[str, list[str]]) -> None:
    for python in events["no-msprobe"]:
        raise InputError(t("{0} has no msprobe. Install it with: {0} -m pip install mindstudio-probe", python))
    for error in events["msprobe-failed"]:
        raise InputError(sentences([t("msprobe could not start: {}.", error.rstrip(". ")), t("See its messages.")]))
    if events["own-harness"]:
        raise InputError(t("The program starts msprobe itself. Run it without capture, or take that code out."))


@contextmanager
def recording(
    dump: Path,
    env: Mapping[str, str],
    model: str | None = None,
    steps: Sequence[int] = (0,),
    config: Path | None = None,
) -> Iterator[Recording]:
    """Run the command inside the block, with `env` and the recording's, and then ask for the result."""
    dump = dump.resolve()
    try:
        dump.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(t("{} cannot be made: {}. Name another folder.", dump, error.strerror)) from None
    with TemporaryDirectory(prefix="passgate-capture-") as scratch:
        folder = Path(scratch).resolve()
        # msprobe refuses a path with any other character, such as a space or a Chinese one.
        place = dump if re.fullmatch(r"[a-zA-Z0-9_.:/-]+", str(dump)) else folder / "dump"
        (folder / "msprobe.json").write_text(json.dumps(msprobe_config(place, config)))
        (folder / "plan.json").write_text(json.dumps({"model": model, "steps": list(steps)}))
        (folder / "events").touch()
        added = hook_python(Path(__file__).with_name("_hook.py"), folder, env)
        added["MSPROBE_LOG_LEVEL"] = env.get("MSPROBE_LOG_LEVEL", "3")  # errors only, since it prints to stdout
        yield Recording(dump, model, steps, added, folder)
