"""Pack a run for a reviewer, without its builds. With a key, sign it."""

from __future__ import annotations

import argparse
import getpass
import os
import sys
from pathlib import Path

from passgate.bundles import seal
from passgate.bundles.pack import pack
from passgate.cli import common
from passgate.cli.output import emit
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Refusal
from passgate.errors import Exit, InputError
from passgate.operations.results import near
from passgate.operations.status import refused
from passgate.page.render import render_page

PASSPHRASE = "PASSGATE_KEY_PASSPHRASE"


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="a new file (default: .passgate/bundles/RUN.zip)"
    )
    parser.add_argument(
        "--key", type=Path, metavar="PRIVATE", help=f"a PEM key; its passphrase is asked for, or is in ${PASSPHRASE}"
    )


def _passphrase(key: Path) -> bytes:
    if PASSPHRASE in os.environ:
        return os.fsencode(os.environ[PASSPHRASE])
    if not sys.stdin.isatty():
        raise InputError(f"{key} is encrypted, and there is no terminal to ask on. Put its passphrase in {PASSPHRASE}.")
    try:
        return getpass.getpass(f"Passphrase for {key}: ").encode()
    except EOFError:
        return b""


def main(args: argparse.Namespace) -> int:
    run = common.find_run(args)
    signer = seal.private_key(args.key, lambda: _passphrase(args.key)) if args.key else None
    output = (args.output or run.workspace.state / "bundles" / f"{run.folder.name}.zip").absolute()
    if not args.output:
        run.workspace.prepare()
    before = run.snapshot()
    try:
        packed = pack(run, output, signer, render_page)
    except Refusal as refusal:
        return common.show(args, refused(RunStatus(run), refusal.reasons))

    size, key = output.stat().st_size, signer.public_key.keyid if signer else None
    warnings = [f"{folder} was damaged and has been made again, so it is left out." for folder in packed.left_out]
    if not run.history.finished:
        warnings.append("The run has not finished, so the bundle can be read but will not verify.")
    if run.snapshot() != before:
        warnings.append("The bundle lies in the source, and so changes it. Move it out, or into .passgate/.")
    lines = [
        f"Bundle: {near(output)} ({len(packed.members):,} files, {size / 1e6:,.2f} MB)",
        f"Signed with the key {key}." if key else "Not signed.",
        *(f"warning: {warning}" for warning in warnings),
    ]
    data = {"run": run.id, "bundle": str(output), "bytes": size, "files": len(packed.members), "signer": key}
    emit(args, data | {"finished": bool(run.history.finished), "warnings": warnings}, "\n".join(lines))
    return Exit.OK
