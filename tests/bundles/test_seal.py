import base64
import hashlib
import json
import shutil
import subprocess

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed448, rsa

from tests.bundles.reviewing import export, key_pair, seal_of

GENPKEY = {
    "ed25519": (["ed25519"], []),
    "p256": (["EC", "-pkeyopt", "ec_paramgen_curve:P-256"], ["-digest", "sha256"]),
    "p384": (["EC", "-pkeyopt", "ec_paramgen_curve:P-384"], ["-digest", "sha384"]),
    "rsa": (["RSA"], ["-digest", "sha256", "-pkeyopt", "rsa_padding_mode:pss"]),
}


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
@pytest.mark.parametrize(("algorithm", "scheme"), GENPKEY.values(), ids=GENPKEY)
def test_openssl_makes_the_key_and_accepts_the_signature(review, tmp_path, algorithm, scheme):
    def openssl(*args):
        return subprocess.run(["openssl", *args], cwd=tmp_path, check=True, capture_output=True).stdout

    openssl("genpkey", "-algorithm", *algorithm, "-out", "private")
    openssl("pkey", "-in", "private", "-pubout", "-out", "public")
    bundle = export(review.author, "--key", tmp_path / "private", "-o", tmp_path / "b.zip")
    signer = review.verify("--key", tmp_path / "public", bundle=bundle).json["signer"]
    assert signer == hashlib.sha256(openssl("pkey", "-pubin", "-in", "public", "-outform", "DER")).hexdigest()

    envelope = json.loads(seal_of(bundle))
    payload = base64.b64decode(envelope["payload"])
    (tmp_path / "pae").write_bytes(b"DSSEv1 28 application/vnd.in-toto+json %d %b" % (len(payload), payload))
    (tmp_path / "sig").write_bytes(base64.b64decode(envelope["signatures"][0]["sig"]))
    check = ["pkeyutl", "-verify", "-pubin", "-inkey", "public", "-rawin", "-in", "pae", "-sigfile", "sig"]
    assert b"Verified Successfully" in openssl(*check, *scheme)


def test_the_statement_names_the_archive_and_the_source(review):
    seal = seal_of(review.signed)
    statement = json.loads(base64.b64decode(json.loads(seal)["payload"]))
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert [subject["digest"] for subject in statement["subject"]] == [
        {"sha256": hashlib.sha256(review.signed.read_bytes()[: -len(seal) - 2]).hexdigest()},
        {"gitTree": review.reviewer.git("rev-parse", "HEAD^{tree}").strip()},
    ]


def test_a_passphrase_comes_from_the_environment_or_a_prompt(review, tmp_path, monkeypatch):
    private, public = key_pair(tmp_path, "locked", passphrase="口令 1".encode())
    arguments = ("export", "--key", private, "-o", tmp_path / "b.zip")
    assert "Put its passphrase in PASSGATE_KEY_PASSPHRASE" in review.author(*arguments, code=2).err
    for wrong in ("", "guess"):
        monkeypatch.setenv("PASSGATE_KEY_PASSPHRASE", wrong)
        assert "the passphrase does not open this key" in review.author(*arguments, code=2).err
    monkeypatch.setenv("PASSGATE_KEY_PASSPHRASE", "口令 1")
    review.verify("--key", public, bundle=export(review.author, *arguments[1:]))

    monkeypatch.delenv("PASSGATE_KEY_PASSPHRASE")
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("getpass.getpass", lambda prompt: "口令 1")
    export(review.author, "--key", private, "-o", tmp_path / "asked.zip")


def test_keys_saved_on_windows_work(review, tmp_path):
    for name, key in (("private", review.private), ("public", review.public)):
        (tmp_path / name).write_bytes(b"\xef\xbb\xbf" + key.read_bytes().replace(b"\n", b"\r\n"))
    bundle = export(review.author, "--key", tmp_path / "private", "-o", tmp_path / "b.zip")
    review.reviewer("verify", bundle, "--key", tmp_path / "public", code=0)


def test_what_is_no_usable_key_is_named(review, tmp_path):
    def complaints(private, public):
        return (
            review.author("export", "--key", private, code=2).err,
            review.reviewer("verify", review.signed, "--key", public, code=2).err,
        )

    swapped = complaints(review.public, review.private)
    assert "not a private key" in swapped[0] and "not a public key" in swapped[1]
    for key, words in (
        (rsa.generate_private_key(65537, 1024), "too weak"),
        (ed448.Ed448PrivateKey.generate(), "not supported"),
        (ec.generate_private_key(ec.SECP256K1()), "not supported"),
    ):
        assert all(words in said for said in complaints(*key_pair(tmp_path, "odd", key)))
    (tmp_path / "big").write_bytes(bytes(100_000))
    assert all("too large" in said for said in complaints(tmp_path / "big", tmp_path / "big"))
    complaints("", "")
