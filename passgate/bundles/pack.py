"""Packing a run."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from passgate.bundles import archive, layout, listings, seal
from passgate.bundles.bundle import read
from passgate.bundles.contents import contents
from passgate.engine.gates import rules
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.gates.verify import unfinished
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source.digests import Digests
from passgate.engine.store.history import Receipt
from passgate.engine.store.run import Run
from passgate.errors import InputError
from passgate.language import phrase, t
from passgate.page.render import render_page


@dataclass(frozen=True)
class Packed:
    run: str
    bundle: Path
    bytes: int
    files: int
    signer: str | None
    finished: bool
    warnings: list[str]


def pack(run: Run, output: Path | None = None, signer: seal.PrivateKey | None = None) -> Packed:
    """Write a new file, whole or not at all."""
    if not output:
        run.workspace.prepare()
    output = (output or run.workspace.state / "bundles" / f"{run.folder.name}.zip").absolute()
    exists = InputError(t("{} exists already. Delete it, or name a new file with -o.", output))
    if os.path.lexists(output):
        raise exists
    run.workspace.digests = Digests()
    status = RunStatus(run)
    before, (sound, warnings) = run.snapshot(), _attempts(status)
    with tempfile.TemporaryDirectory(prefix="passgate-") as scratch:
        taken = contents(run, sound, Path(scratch))
        members: dict[str, Path | bytes] = {layout.PAGE: render_page(status).encode(errors="replace")}
        members |= taken.members | {layout.LISTINGS: json.dumps(asdict(listings.of_run(run))).encode()}

        def seal_for(digest: str) -> bytes:
            statement = seal.statement(taken.history, taken.head, digest)
            return seal.sign(statement, signer) if signer else statement

        output.parent.mkdir(parents=True, exist_ok=True)
        draft = output.with_name(f".passgate-{os.urandom(6).hex()}.tmp")
        try:
            with draft.open("x+b") as file:
                archive.write(file, members, seal_for)
                file.flush()
                os.fsync(file)
            _read_back(run, draft, signer)
            try:
                output.touch(exist_ok=False)  # a rename alone would replace a file that has appeared meanwhile
            except FileExistsError:
                raise exists from None
            draft.replace(output)
        finally:
            draft.unlink(missing_ok=True)
    if not (finished := bool(run.history.finished)):
        warnings.append(t("The run has not finished, so the bundle can be read but will not verify."))
    warnings += _on_the_workload(run)
    if run.snapshot() != before:
        warnings.append(t("The bundle lies in the source, and so changes it. Move it out, or into .passgate/."))
    key = signer.public_key.keyid if signer else None
    return Packed(run.id, output, output.stat().st_size, len(members), key, finished, warnings)


def _on_the_workload(run: Run) -> Iterator[str]:
    """The author should know what leaves with the bundle, and what a reviewer will miss."""
    if keeper := layout.latest_of(run.history, layout.KEEPER):
        if count := keeper.facts["files"]:
            message = phrase("It holds {:# file|# files} of the workload from outside the source, in run/{}.")
            yield t(message, count, keeper.dir)
        for name, why in keeper.facts["left_out"].items():
            yield t("It lacks {}, which `passgate reproduce` needs. {}", name, why)


def signed(bundle: Path, signer: seal.PrivateKey) -> bytes:
    """A bundle that was packed elsewhere, signed here. It must be intact."""
    with read(bundle), bundle.open("rb") as file:
        packed = archive.Archive(file)
        return packed.with_seal(seal.sign(seal.unwrap(packed.seal, [])[0], signer))


def _attempts(status: RunStatus) -> tuple[list[Receipt], list[str]]:
    """Those to pack, and a warning for each that is left out."""
    run = status.run
    if status.state == "running":
        raise Refusal(unfinished(status, "export"))
    reasons = [reason for reason in status.blockers if reason.rule == "intact"]
    counted = {receipt.seq for receipt in run.history.latest.values()}
    sound, left_out = [], []
    for receipt in (receipt for receipt in run.history.receipts if receipt.outcome != "void"):
        if not (files := rules.damage(run, receipt)):
            sound.append(receipt)
        elif receipt.seq in counted:
            message = t("Its evidence in {} is not as it was recorded:", run.folder / str(receipt.dir))
            why = t("Damaged evidence is never packed.")
            reasons.append(Reason("intact", message, receipt.step, why, run.command("run"), files))
        else:
            left_out.append(t("{} was damaged and has been made again, so it is left out.", receipt.dir))
    if reasons:
        raise Refusal(reasons)
    return sound, left_out


def _read_back(run: Run, draft: Path, signer: seal.PrivateKey | None) -> None:
    """The run is not locked, since its folder may be read-only. So it may have changed as it was packed."""
    try:
        with read(draft, [signer.public_key] if signer else []):
            pass
    except Refusal as refusal:
        (cause, *_) = refusal.reasons
        message = t("The bundle did not read back as it should. {}", cause.message)
        raise Refusal([Reason("intact", message, command=run.command("export"), files=cause.files)]) from refusal
