"""Signing a deployed run's bundle where it is fetched, since a patch can read whatever its worker can."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from passgate.bundles import pack, seal
from passgate.bundles.archive import Archive
from passgate.bundles.bundle import read
from passgate.engine.reasons import Refusal
from passgate.errors import InputError
from passgate.language import t
from passgate.remote import transfer
from passgate.remote.hosting import Pin, host, key_refusal
from passgate.remote.team import Deployed

SIGNED = "review.zip"


def sign(run: Deployed, bundle: Path | None, key: Path, passphrase: Callable[[Path], bytes]) -> Path:
    """The signed copy, which lies beside the bundle."""
    if not bundle:
        raise InputError(t("the run {} has no bundle to sign yet. See: passgate remote status", run.name))
    if _worker_can_read(Pin(**run.get("pin")), key.stat()):
        raise key_refusal(t("the worker that took this run can read {}, by its owner or its mode.", key))
    signer, path = seal.private_key(key, lambda: passphrase(key)), transfer.inside(bundle.parent, SIGNED)
    with suppress(FileNotFoundError, Refusal), read(path, [signer.public_key]), path.open("rb") as file:
        earlier = Archive(file)  # with ECDSA and RSA, two signatures of the same bytes differ
        if earlier.with_seal(seal.unwrap(earlier.seal, [])[0]) == bundle.read_bytes():
            return path
    return transfer.place(path.parent, SIGNED, pack.signed(bundle, signer))


def _worker_can_read(pin: Pin, key: os.stat_result) -> bool:
    if pin.host != host():
        return False
    with suppress(OSError):  # a folder that is closed to us is another account's
        if Path(pin.folder).parent.stat().st_uid in (0, key.st_uid):
            return True
    return bool(key.st_mode & 0o044)
