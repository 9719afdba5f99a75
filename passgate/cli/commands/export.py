"""Pack a run for a reviewer, without its builds. With a key, sign it."""

from __future__ import annotations

import argparse
import getpass
import os
import sys
from pathlib import Path

from passgate.analysis.verdicts import plain
from passgate.bundles import seal
from passgate.bundles.pack import pack
from passgate.cli import common
from passgate.cli.output import emit
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Refusal
from passgate.errors import Exit, InputError
from passgate.language import t
from passgate.operations.results import near
from passgate.operations.status import refused

PASSPHRASE = "PASSGATE_KEY_PASSPHRASE"


def configure(parser: argparse.ArgumentParser) -> None:
    common.add_run(parser)
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="FILE", help=t("a new file (default: .passgate/bundles/RUN.zip)"))
    add("--key", type=Path, metavar="PRIVATE", help=t("a PEM key; its passphrase is typed, or is in ${}", PASSPHRASE))


def _passphrase(key: Path) -> bytes:
    if PASSPHRASE in os.environ:
        return os.fsencode(os.environ[PASSPHRASE])
    if not sys.stdin.isatty():
        raise InputError(t("{} is encrypted, and there is no terminal. Put its passphrase in {}.", key, PASSPHRASE))
    try:
        return getpass.getpass(t("Passphrase for {}: ", key)).encode()
    except EOFError:
        return b""


def main(args: argparse.Namespace) -> int:
    run = common.find_run(args)
    signer = seal.private_key(args.key, lambda: _passphrase(args.key)) if args.key else None
    try:
        packed = pack(run, args.output, signer)
    except Refusal as refusal:
        return common.show(args, refused(RunStatus(run), refusal.reasons))
    lines = [
        t("Bundle: {} ({:,} files, {:,.2f} MB)", near(packed.bundle), packed.files, packed.bytes / 1e6),
        t("Signed with the key {}.", packed.signer) if packed.signer else t("Not signed."),
        *(t("warning: {}", warning) for warning in packed.warnings),
    ]
    emit(args, plain(packed), "\n".join(lines))
    return Exit.OK
