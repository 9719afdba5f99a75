"""A bundle that is not as it was written is refused, whatever was done to it."""

import base64
import hashlib
import json
import random
import stat
import zipfile
from pathlib import Path

import pytest

from passgate.bundles import archive, layout, seal
from passgate.bundles import bundle as reader
from passgate.engine.reasons import Refusal
from passgate.engine.store.journal import Journal
from tests.bundles.reviewing import clone, export, key_pair, members_of, repack, seal_of, with_seal

FIXTURE = Path(__file__).parents[1] / "fixtures" / "bundle-v1"
APP = "run/steps/001-build/app"


def refused(path, content, keys):
    path.unlink(missing_ok=True)  # writing over a file would have ext4 flush it
    path.write_bytes(content)
    try:
        with reader.read(path, keys):
            return False
    except Refusal:
        return True


def test_a_stored_bundle_of_format_1_verifies(repo):
    repo.write("main.txt", "fixed\n")
    repo.commit()
    terms = ("--key", FIXTURE / "key.pub", "--flow", FIXTURE / "flow.yaml", "--base", "HEAD~", "--strict")
    repo("verify", FIXTURE / "run.zip", "--commit", "HEAD", *terms, code=0)


@pytest.mark.parametrize("stride", [7, pytest.param(1, marks=pytest.mark.real)])
def test_a_signed_bundle_that_is_changed_or_cut_at_any_byte_is_refused(tmp_path, stride):
    good, keys = (FIXTURE / "run.zip").read_bytes(), [seal.public_key(FIXTURE / "key.pub")]
    path, dice = tmp_path / "b.zip", random.Random(1)
    assert not refused(path, good, keys)
    end_record = len(good) - len(seal_of(FIXTURE / "run.zip")) - 22
    for at in {*range(0, len(good), stride), *range(end_record, end_record + 22), len(good) - 1}:
        assert refused(path, good[:at] + bytes([good[at] ^ 1 << dice.randrange(8)]) + good[at + 1 :], keys), at
        assert refused(path, good[:at], keys), at
    for longer in (good + b"\0", good + b"\n", b"\0" + good, good + good):
        assert refused(path, longer, keys)


def test_a_changed_byte_of_an_unsigned_bundle_is_refused(review, tmp_path):
    good, dice = review.unsigned.read_bytes(), random.Random(2)
    sealed = len(good) - len(seal_of(review.unsigned)) - 22
    for at in [*dice.sample(range(sealed), 100), *range(sealed, len(good))]:
        assert refused(tmp_path / "b.zip", good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :], []), at


def test_the_command_says_why_and_shows_nothing_of_a_changed_bundle(review, tmp_path):
    changed = tmp_path / "b.zip"
    changed.write_bytes(review.signed.read_bytes().replace(b"journal", b"journaL", 1))
    said = review.verify("--commit", "HEAD", bundle=changed, code=3).json
    assert said["reasons"][0]["message"] == "Its bytes are not those that were sealed."
    assert (said["verdict"], said["run"], said["authenticated"], said["result"]) == ("fail", None, False, None)


def test_a_wrong_key_and_a_missing_signature(review, tmp_path):
    private, public = key_pair(tmp_path, "other")
    assert "not signed by a key that you gave" in review.reviewer("verify", review.signed, "--key", public, code=3).out
    assert review.verify(bundle=review.unsigned, code=3).reason["message"] == "It is not signed."
    theirs = export(review.author, "--key", private, "-o", tmp_path / "theirs.zip")
    posing = json.loads(seal_of(theirs))
    posing["signatures"][0]["keyid"] = seal.public_key(review.public).keyid
    theirs.write_bytes(with_seal(theirs, json.dumps(posing, separators=(",", ":")).encode()))
    assert "signature does not match" in review.verify(bundle=theirs, code=3).out


def test_without_a_key_nothing_reads_as_authenticated(review):
    said = review.reviewer("verify", review.signed, "--json", code=3).json
    assert (said["authenticated"], said["signer"], said["reasons"][0]["command"]) == (False, None, "add --key PUBLIC")
    assert "is NOT signed" in review.reviewer("verify", review.unsigned, code=0).out
    assert review.reviewer("verify", review.unsigned, "--json", code=0).json["authenticated"] is False


def test_a_stripped_swapped_or_respelt_envelope(review, tmp_path):
    keys = [seal.public_key(review.public), seal.public_key(FIXTURE / "key.pub")]
    good = json.loads(seal_of(review.signed))
    (signature,) = good["signatures"]
    envelopes = [
        good | {"signatures": []},
        good | {"signatures": [signature, signature | {"keyid": "x"}]},
        good | {"signatures": [signature | {"z": 1}]},
        good | {"payloadType": "text/plain"},
        good | {"z": 1},
        *([], None, 1, "payload", {"payload": None}),
    ]
    seals = [json.dumps(each, separators=(",", ":")).encode() for each in envelopes]
    seals += [b"", b"[" * 60_000, base64.b64decode(good["payload"]), json.dumps(good).encode()]
    assert not refused(tmp_path / "b.zip", with_seal(review.signed, seal_of(review.signed)), keys)
    for each in [*seals, seal_of(FIXTURE / "run.zip")]:
        assert refused(tmp_path / "b.zip", with_seal(review.signed, each), keys), each


def test_a_later_format_asks_for_an_upgrade(review, tmp_path):
    later = tmp_path / "b.zip"
    later.write_bytes(with_seal(review.unsigned, seal_of(review.unsigned).replace(b'"format":1', b'"format":2')))
    assert review.reviewer("verify", later, "--json", code=3).reason["command"] == "upgrade passgate"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"extra.txt": b""}, "extra.txt (added)"),
        ({APP: None}, f"{APP} (missing)"),
        ({APP: b"forged"}, f"{APP} (changed)"),
        *(({name: b""}, name) for name in ("../out", "/out", "run/../../out", "..\\out", "run//out")),
    ],
)
def test_members_are_checked_even_under_a_seal_that_fits(review, tmp_path, change, named):
    members = {name: data for name, data in (members_of(review.unsigned) | change).items() if data is not None}
    forged = repack(review.unsigned, tmp_path / "b.zip", members)
    assert review.reviewer("verify", forged, "--json", code=3).reason["files"] == [named]
    forged.write_bytes(with_seal(forged, seal_of(review.signed)))
    assert "not those that were sealed" in review.verify(bundle=forged, code=3).out


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("name", "kind", "words"), [(APP, stat.S_IFREG, "more than once"), ("l", stat.S_IFLNK, "plain")]
)
def test_a_repeated_member_and_a_link(review, tmp_path, name, kind, words):
    forged, old = tmp_path / "b.zip", seal_of(review.unsigned)
    forged.write_bytes(review.unsigned.read_bytes())
    info = zipfile.ZipInfo(name)
    info.external_attr = kind << 16
    with zipfile.ZipFile(forged, "a") as file:
        file.writestr(info, "base\n", zipfile.ZIP_DEFLATED)
    digest = hashlib.sha256(forged.read_bytes()[: -len(old) - 2]).hexdigest()
    forged.write_bytes(with_seal(forged, old.replace(seal.sealed_digest(old).encode(), digest.encode())))
    assert words in review.reviewer("verify", forged, code=3).out


def test_limits(review, tmp_path, monkeypatch):
    huge = tmp_path / "huge.zip"
    with huge.open("wb") as file:
        file.truncate(archive.MAX_BYTES + 1)
    assert "too large" in review.verify(bundle=huge, code=3).out
    bomb = repack(review.unsigned, tmp_path / "b.zip", members_of(review.unsigned) | {layout.PAGE: bytes(2 << 20)})
    for module, limit, value, words in (
        (archive, "MAX_BYTES", 1 << 20, "unpacks to too much"),
        (archive, "MAX_MEMBERS", 3, "list of files is too long"),
        (archive, "MAX_INDEX_BYTES", 100, "list of files is too long"),
        (reader, "MAX_RECORD_BYTES", 100, "journal.jsonl is larger than the limit"),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(module, limit, value)
            assert words in review.reviewer("verify", bomb, code=3).out


def rewritten(review, tmp_path, change):
    """An unsigned bundle whose journal has other entries, with a sound chain and a seal that fits."""
    members = members_of(review.unsigned)
    entries = [json.loads(line) for line in members[layout.JOURNAL].splitlines()]
    change(entries)
    journal = Journal(tmp_path / "journal.jsonl")
    for entry in entries:
        journal.append(entry.get("kind"), **{key: entry[key] for key in entry.keys() - {"kind", "hash"}})
    members[layout.JOURNAL] = journal.path.read_bytes()
    journal.path.unlink()
    with zipfile.ZipFile(tmp_path / "draft.zip", "w") as draft:
        draft.writestr(layout.JOURNAL, members[layout.JOURNAL])
    return repack(tmp_path / "draft.zip", tmp_path / "b.zip", members)


def test_gates_are_judged_again_and_not_taken_from_the_finish_line(review, tmp_path):
    def fail_the_check(entries):
        entries[-2] |= {"outcome": "failed", "message": "grep found nothing"}

    said = review.reviewer("verify", rewritten(review, tmp_path, fail_the_check), "--json", code=3)
    assert (said.reason["step"], said.reason["message"]) == ("check", "grep found nothing")


def test_a_journal_with_fields_of_any_type_never_ends_in_a_traceback(review, tmp_path):
    dice, codes = random.Random(3), set()

    def spoil(entries):
        entry = dice.choice([entries[0], entries[-2], entries[-1], entries[-1]["scope"], entries[-1]["settings"]])
        entry[dice.choice(sorted(entry))] = dice.choice([None, 7, "x", [], [7], {"a": None}])

    for _ in range(40):
        try:
            bundle = rewritten(review, tmp_path, spoil)
        except (TypeError, ValueError, KeyError, AttributeError):  # not even a statement can be made of it
            continue
        codes.add(review.reviewer("verify", bundle, "--commit", "HEAD", "--strict", "--expect", "word=fix").code)
    assert 3 in codes and codes <= {0, 3}


def test_no_step_is_run_and_nothing_is_written_in_a_shallow_clone(repo, tmp_path):
    repo.start("steps: [{id: a, run: touch ../ran}]", code=0)
    (tmp_path / "ran").unlink()
    repo.commit()
    reviewer = clone(repo, tmp_path / "shallow", "--depth=1")
    reviewer.write("passgate.yaml", "not: [even YAML")
    for against in ([], ["--commit", "HEAD"]):
        reviewer("verify", export(repo, "-o", tmp_path / f"{len(against)}.zip"), *against, code=0)
    assert reviewer.git("status", "--porcelain", "--ignored") == "?? passgate.yaml\n"
    assert not reviewer.git("for-each-ref", "refs/passgate") and not (tmp_path / "ran").exists()
