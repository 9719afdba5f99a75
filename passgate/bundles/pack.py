"""Packing a run."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable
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


@dataclass(frozen=True)
class Packed:
    members: list[str]
    left_out: list[str]
    """The folders of attempts that were damaged, and then made again."""


def pack(
    run: Run, output: Path, signer: seal.PrivateKey | None = None, page: Callable[[RunStatus], str] | None = None
) -> Packed:
    """Write a new file, whole or not at all."""
    if os.path.lexists(output):
        raise _exists(output)
    run.workspace.digests = Digests()
    status = RunStatus(run)
    sound, left_out = _attempts(status)
    with tempfile.TemporaryDirectory(prefix="passgate-") as scratch:
        taken = contents(run, sound, Path(scratch))
        members: dict[str, Path | bytes] = {layout.PAGE: page(status).encode(errors="replace")} if page else {}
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
                raise _exists(output) from None
            draft.replace(output)
        finally:
            draft.unlink(missing_ok=True)
    return Packed(list(members), left_out)


def signed(bundle: Path, signer: seal.PrivateKey) -> bytes:
    """A bundle that was packed elsewhere, signed here. It must be intact."""
    with read(bundle), bundle.open("rb") as file:
        packed = archive.Archive(file)
        return packed.with_seal(seal.sign(seal.unwrap(packed.seal, [])[0], signer))


def _exists(output: Path) -> InputError:
    return InputError(f"{output} exists already. Delete it, or name a new file with -o.")


def _attempts(status: RunStatus) -> tuple[list[Receipt], list[str]]:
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
            message = f"Its evidence in {run.folder / str(receipt.dir)} is not as it was recorded:"
            why = "Damaged evidence is never packed."
            reasons.append(Reason("intact", message, receipt.step, why, run.command("run"), files))
        else:
            left_out.append(str(receipt.dir))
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
        message = f"The bundle did not read back as it should. {cause.message}"
        raise Refusal([Reason("intact", message, command=run.command("export"), files=cause.files)]) from refusal
