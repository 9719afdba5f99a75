"""The seal: an in-toto statement, bare or signed in a DSSE envelope; and the PEM keys that sign it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import CryptoSigner, Key, Signer, SSlibKey  # type: ignore[attr-defined]

from passgate.bundles.archive import damaged
from passgate.engine.reasons import Reason, Refusal
from passgate.engine.source.digests import of_value
from passgate.engine.store.history import Replay
from passgate.errors import InputError
from passgate.language import t

PublicKey = Key
PrivateKey = Signer

FORMAT = 1
PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:passgate:bundle"
MAX_KEY_BYTES = 64 << 10
MIN_RSA_BITS = 2048

_MAKE_PUBLIC = "openssl pkey -in PRIVATE -pubout -out PUBLIC"  # not a message
_MAKE_PRIVATE = "openssl genpkey -algorithm ed25519 -out PRIVATE"  # not a message


def _encode(value: Any) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def statement(history: Replay, head: str, digest: str) -> bytes:
    """What is said of the archive with this digest, whose journal ends in the hash `head`."""
    source = history.finished and history.finished["source"]
    subjects = [{"name": "bundle", "digest": {"sha256": digest}}]
    subjects += [{"name": "source", "digest": {"gitTree": source}}] if source else []
    predicate = {
        "format": FORMAT,
        "run": history.start["run"],
        "flow": of_value(history.start["flow"]),
        "base": history.base,
        "finished": bool(history.finished),
        "journal": head,
    }
    types = {"_type": STATEMENT_TYPE, "predicateType": PREDICATE_TYPE}
    return _encode({**types, "subject": subjects, "predicate": predicate})


def sealed_digest(payload: bytes) -> str:
    said = json.loads(payload)
    if (said["_type"], said["predicateType"]) != (STATEMENT_TYPE, PREDICATE_TYPE):
        damaged(t("Its seal is not a statement about a bundle."))
    if (found := said["predicate"]["format"]) > FORMAT:
        message = t("It is in format {}, and this passgate reads up to {}.", found, FORMAT)
        raise Refusal([Reason("intact", message, command=t("upgrade passgate"))])
    return str(said["subject"][0]["digest"]["sha256"])


def sign(payload: bytes, signer: PrivateKey) -> bytes:
    envelope = Envelope(payload, PAYLOAD_TYPE, {})
    envelope.sign(signer)
    return _encode(envelope.to_dict())


def unwrap(seal: bytes, keys: Sequence[PublicKey]) -> tuple[bytes, str | None]:
    """The statement, and the id of the key that signed it. With no keys, that id is only what the seal claims."""
    fields = json.loads(seal)
    if "payload" not in fields:
        if keys:
            _unauthentic(t("It is not signed."))
        return seal, None
    envelope = Envelope.from_dict(fields)
    (claimed,) = envelope.signatures
    # The signature does not cover the envelope's own spelling, so only one spelling is taken.
    spelt = {**envelope.to_dict(), "payloadType": PAYLOAD_TYPE}
    if seal != _encode(spelt) or envelope.signatures[claimed].unrecognized_fields:
        damaged(t("Its envelope is not as passgate writes it."))
    if keys and claimed not in (key.keyid for key in keys):
        _unauthentic(t("It is not signed by a key that you gave. It names the key {}.", claimed))
    if keys:
        try:
            envelope.verify(list(keys), 1)
        except VerificationError:
            _unauthentic(t("Its signature does not match its statement."))
    return envelope.payload, str(claimed)


def _unauthentic(message: str) -> NoReturn:
    raise Refusal([Reason("intact", message, command=t("have the key's holder run `passgate export --key PRIVATE`"))])


def _pem(path: Path) -> bytes:
    with path.open("rb") as file:
        pem = file.read(MAX_KEY_BYTES + 1)
    if len(pem) > MAX_KEY_BYTES:
        raise InputError(t("{}: too large for a key (over {} KiB). Name a PEM file.", path, MAX_KEY_BYTES >> 10))
    return pem


def _named(path: Path, key: PublicKeyTypes) -> SSlibKey:
    """Its id is the SHA-256 of its DER form, which openssl can work out too."""
    kinds = t("Use Ed25519, ECDSA on P-256, P-384 or P-521, or RSA of at least {} bits.", MIN_RSA_BITS)
    if isinstance(key, RSAPublicKey) and key.key_size < MIN_RSA_BITS:
        raise InputError(t("{}: an RSA key of {} bits is too weak. {}", path, key.key_size, kinds))
    der = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    try:
        return SSlibKey.from_crypto(key, hashlib.sha256(der).hexdigest())
    except ValueError as error:
        raise InputError(t("{}: this kind of key is not supported. {}", path, kinds)) from error


def public_key(path: Path) -> PublicKey:
    try:
        return _named(path, serialization.load_pem_public_key(_pem(path)))
    except (ValueError, UnsupportedAlgorithm) as error:
        raise InputError(t("{}: not a public key in PEM form. Make one with: {}", path, _MAKE_PUBLIC)) from error


def private_key(path: Path, passphrase: Callable[[], bytes]) -> PrivateKey:
    pem = _pem(path)
    encrypted = b"ENCRYPTED PRIVATE KEY" in pem or b"Proc-Type: 4,ENCRYPTED" in pem
    try:
        key = serialization.load_pem_private_key(pem, passphrase() if encrypted else None)
    except (ValueError, TypeError, UnsupportedAlgorithm) as error:
        if encrypted:
            raise InputError(t("{}: the passphrase does not open this key. Try again.", path)) from error
        raise InputError(t("{}: not a private key in PEM form. Make one with: {}", path, _MAKE_PRIVATE)) from error
    return CryptoSigner(key, _named(path, key.public_key()))
