"""`verify` on a bundle: the verdict, and what was and was not checked."""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from passgate._util.columns import table
from passgate.bundles import seal
from passgate.bundles.bundle import well_formed
from passgate.bundles.review import Review, Terms, review
from passgate.cli.output import emit
from passgate.engine.flow.loader import find_flow, load_flow
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source.workspace import Workspace
from passgate.errors import Exit
from passgate.language import phrase, some, t


def main(args: argparse.Namespace) -> int:
    keys = {path: seal.public_key(path) for path in args.key}
    flow = None if args.flow is None else load_flow(find_flow(args.flow))
    terms = Terms(args.commit, args.base, flow, args.expect, args.strict)
    try:
        found = review(Path(args.run), list(keys.values()), Workspace.around(), terms)
        signers = [f"{path} ({found.signer})" for path, key in keys.items() if key.keyid == found.signer]
        signer = signers[0] if signers else t("nobody that was checked, so anybody could have written it")
        with well_formed(t("journal")):
            return _conclude(args, found.reasons, asdict(found), _rows(args, found, signer))
    except Refusal as refusal:  # nothing in it can be trusted, so nothing of it is shown
        return _conclude(args, refusal.reasons, {"run": None, "authenticated": False, "signer": None}, [])


def _conclude(args: argparse.Namespace, reasons: list[Reason], data: dict[str, Any], rows: list[list[str]]) -> int:
    lines = [t("{} does not verify.", args.run), *map(str, reasons)]
    if not reasons:
        signed, source = t("signed") if data["authenticated"] else t("NOT signed"), args.commit or t("this source")
        lines = [t("{} is {}. Its run is finished, intact, and ends on {}.", args.run, signed, source)]
    # A journal's text stays on its own row, so that it cannot pose as another.
    lines += ["", table([[label, " ".join(text.split())] for label, text in rows])] if rows else []
    verdict = {"verdict": "fail" if reasons else "pass", "reasons": list(map(asdict, reasons))}
    emit(args, data | verdict | {"result": None if reasons else data["result"]}, "\n".join(lines))
    return Exit.REFUSED if reasons else Exit.OK


def _rows(args: argparse.Namespace, found: Review, signer: str) -> list[list[str]]:
    def compared(option: str) -> str:
        wanted = getattr(args, option)
        return t("not compared; see --{}", option) if wanted is None else t("compared with {}", wanted)

    groups = {t("Run"): [found.run], t("Signer"): [signer], t("Flow"): [f"{found.flow} ({compared('flow')})"]}
    if found.result is not None:
        # Once for all the rounds in which a step was skipped for one reason.
        by = {True: phrase("{}, by hand: {}"), False: phrase("{}, by the flow: {}")}
        groups |= {
            t("Result"): [found.result] if found.result else [],
            t("Commit"): [found.commit] if found.commit else [],
            t("Base"): [f"tree {found.base} ({compared('base')})"] if found.base else [],
            t("Settings"): list(_settings(found)),
            t("Warnings"): [f"{warning.step}: {warning.message}" for warning in found.warnings],
            t("Skipped"): list(dict.fromkeys(t(by[skip.by_hand], skip.step, skip.why) for skip in found.skipped)),
            t("Not covered"): [some(found.uncovered)] if found.uncovered else [],
            t("Changed unseen"): [some(found.uncovered_changed)] if found.uncovered_changed else [],
        }
    return [["" if index else label, text] for label, texts in groups.items() for index, text in enumerate(texts)]


def _settings(found: Review) -> Iterator[str]:
    """Whole, since a command's last words can undo the rest."""
    for key, value in found.settings.items():
        yield f"{key} = {json.dumps(value, ensure_ascii=False)}{' (--set)' if key in found.overrides else ''}"
    for key, values in found.earlier_settings.items():
        yield from (t("{} = {} (in an earlier round)", key, json.dumps(each, ensure_ascii=False)) for each in values)
