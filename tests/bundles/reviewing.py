"""What the tests of bundles share: a flow, keys, and an author with a reviewer."""

import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from passgate.bundles import archive, layout, seal
from passgate.engine.store.history import Replay
from tests.support.project import Project

FLOW = """
name: fix
params:
  word: fixed
steps:
  - id: build
    run: cp main.txt "$PASSGATE_OUT/app"
  - {id: fix, await: edit}
  - id: check
    run: grep "$PASSGATE_WORD" main.txt
"""


def key_pair(folder, name, key=None, passphrase=None):
    key = key or Ed25519PrivateKey.generate()
    private, public = folder / f"{name}.pem", folder / f"{name}.pub"
    encryption = pem.BestAvailableEncryption(passphrase) if passphrase else pem.NoEncryption()
    private.write_bytes(key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, encryption))
    public.write_bytes(key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo))
    return private, public


def begin(project):
    project.write("main.txt", "base\n")
    project.write("docs/guide.txt", "old\n")
    project.commit()
    return project


def fix(project, *args, flow=FLOW, code=0):
    project.start(flow, *args, code=4)
    project.write("main.txt", "fixed\n")
    project("submit", "fix", code=0)
    project("run", code=code)


def clone(project, folder, *options):
    project.git("clone", "-q", *options, f"file://{project.root}", str(folder))
    return Project(folder, git=False)


def export(project, *args):
    return Path(project("export", "--json", *args, code=0).json["bundle"])


def members_of(bundle):
    with zipfile.ZipFile(bundle) as file:
        return {name: file.read(name) for name in file.namelist()}


def seal_of(bundle):
    with zipfile.ZipFile(bundle) as file:
        return file.comment


def with_seal(bundle, new):
    body = bundle.read_bytes()[: -len(seal_of(bundle)) - 2]
    return body + len(new).to_bytes(2, "little") + new


def repack(bundle, output, members):
    """Another unsigned bundle, with a seal that fits its bytes."""
    entries = [json.loads(line) for line in members_of(bundle)[layout.JOURNAL].splitlines()]
    with output.open("w+b") as file:
        archive.write(file, members, lambda digest: seal.statement(Replay(entries), entries[-1]["hash"], digest))
    return output


@dataclass
class Review:
    author: Project
    reviewer: Project
    private: Path
    public: Path
    signed: Path
    unsigned: Path

    def verify(self, *args, bundle=None, code=0):
        return self.reviewer("verify", bundle or self.signed, "--key", self.public, "--json", *args, code=code)
