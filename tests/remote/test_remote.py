"""`deploy` and `remote` against a real server. The worker's turn runs in this process, as soon as a run is woken."""

import contextvars
import hashlib
import os
import random
import re
import shlex
import shutil
from functools import partial
from pathlib import Path
from unittest import mock

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from passgate import language
from passgate.remote import transfer, worker
from passgate.remote.team import Deployed, Team
from passgate.runner.server import embedded
from tests.bundles.reviewing import key_pair
from tests.remote.cloud import MOST_BYTES, cloud
from tests.support.project import Project

FLOW = """
name: tune
params:
  word: fast
steps:
  - id: build
    run: cp a.txt "$PASSGATE_OUT/seen.md"
  - id: capture
    await: files
    optional: true
  - id: cause
    await: note
    sections: [Cause]
  - id: fix
    await: edit
  - id: check
    run: grep "$PASSGATE_WORD" a.txt; cat a.txt b.txt > "$PASSGATE_OUT/result.md"
  - id: again
    loop: {back_to: build, until: round == 2, at_most: 2}
"""
NOTE = "## Cause\nIt scans the list for each item.\n"


class Died(BaseException):
    pass


class Bench:
    def __init__(self, folder):
        self.host = Project(folder / "主机 repo")
        for name, text in {"tune.yaml": FLOW, "a.txt": "slow\n", "b.txt": "b\n", ".gitignore": "*.o\n"}.items():
            self.host.write(name, text)
        self.host.commit()
        self.host.git("clone", "-q", ".", "../laptop")
        self.laptop = Project(folder / "laptop", git=False)
        self.name = os.urandom(4).hex()
        self.host("deploy", "tune.yaml", "--pool", "bench", "--name", self.name, code=0)

    def queue(self, *words):
        started = self.laptop("remote", "start", self.name, "--no-wait", "--json", *words, code=0).json
        self.run = Team().find(started["flow_run"], to_change=True)
        return self

    def turn(self, **env):
        deployment = self.run.team.call(f"/deployments/{self.run.record['deployment_id']}")
        self.run.set_state("PENDING", "Pending")
        with mock.patch.dict(os.environ, PREFECT__FLOW_RUN_ID=self.run.id, **env):
            words = shlex.split(deployment["job_variables"]["command"])[1:]
            contextvars.copy_context().run(self.host, *words, code=0)
        return self

    def __call__(self, *words, code=0):
        with mock.patch.object(Deployed, "wake", lambda _: self.turn()):
            return self.laptop("remote", *words, "--run", self.run.id, code=code)

    def to_the_edit(self):
        self("skip", "capture", "--reason", "no device")
        self("submit", "cause", self.laptop.write("../note.md", NOTE))
        return self

    @property
    def worktree(self):
        return Project(Path(self.run.get("pin")["folder"], "source"), git=False)


@pytest.fixture
def bench(prefect_home, tmp_path, monkeypatch):
    target = embedded.find().endpoint
    monkeypatch.setenv("PREFECT_API_URL", target.api_url)
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", target.password)
    Team().call("/work_pools/", {"name": "bench", "type": "process"}, unless=409)
    return Bench(tmp_path)


def test_two_rounds_from_another_machine(bench):
    laptop = bench.queue().turn().laptop
    bench("run", "--step", "check", code=3)
    assert bench("status", "--json").json["state"] == "waiting"
    laptop.write("a.txt", "fast\n")
    early = bench("submit", "fix", "--json", code=3)
    assert early.json["state"] == "refused"
    assert early.reason["command"].startswith("passgate remote ")
    assert bench.worktree.read("a.txt") == "slow\n"

    bench("submit", "capture", laptop.write("../dump/深/op.csv", "1\n").parents[1])
    assert (bench.worktree.evidence("capture") / "files/dump/深/op.csv").read_text() == "1\n"
    shown = bench("next", "--json").json
    assert "no text of your own" in bench("submit", "cause", code=3).out
    Path(shown["form"]).write_text(NOTE)
    assert bench("next", "--json").json["form"] == shown["form"]
    laptop.follow(f"{shown['command']} --no-wait", code=0)
    assert bench.turn()("status", "--json").json["prefect_state"] == "AwaitingFix"
    bench("submit", "cause")
    assert bench.worktree.taken().count("cause") == 1

    for path in ("passgate.yaml", ".passgate/runs/1-forged/journal.jsonl", "x.o"):
        patch = laptop.write("../p.diff", f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n")
        assert bench("submit", "fix", "--patch", patch, "--json", code=3).reason["files"] == [path]
        assert not (bench.worktree.root / path).exists()
    assert "does not apply" in bench("submit", "fix", "--patch", laptop.write("../p.diff", "no patch"), code=3).out
    bench("submit", "fix")

    bench.to_the_edit()
    laptop.write("a.txt", "slow\n")
    laptop.write("b.txt", "better\n")
    assert "lacks what earlier rounds changed in a.txt" in bench("submit", "fix", code=2).err
    patch = laptop.root.parent / "saved on Windows.diff"
    patch.write_bytes(b"\xef\xbb\xbf" + laptop.git("diff").replace("\n", "\r\n").encode())
    [base] = Path(bench("fetch", "--json").json["folder"]).glob("base-*.diff")
    laptop.git("apply", base)
    assert laptop.read("a.txt") == "fast\n"
    bench("submit", "fix", "--patch", patch)

    assert bench("wait", "--json").json["prefect_state"] == "Completed"
    folder = Path(bench("fetch", "-o", "../out", "--json").json["folder"])
    assert [file.read_text() for file in sorted(folder.glob("steps/*/result.md"))] == ["fast\nb\n", "fast\nbetter\n"]
    bench.worktree("verify", code=0)


def test_a_signed_bundle_reaches_the_clone_and_outlives_the_worktree(bench, tmp_path, monkeypatch):
    host, laptop = bench.host, bench.laptop
    host.write("tune.yaml", "name: tune\nsteps: [{id: fix, await: edit}]")
    host.commit()
    laptop.git("pull", "-q")
    laptop.write("a.txt", "fast\n")
    laptop.commit()
    bench.queue().turn()("submit", "fix")
    unsigned = bench("fetch", "--json").json
    assert bench.worktree.root.samefile(unsigned["worktree"])
    assert unsigned["run"] in Path(unsigned["page"]).read_text()
    assert not laptop("verify", unsigned["bundle"], "--commit", "HEAD", "--json", code=0).json["authenticated"]

    private, public = key_pair(tmp_path, "team", ec.generate_private_key(ec.SECP256R1()))
    deploy = ("deploy", "tune.yaml", "--pool", "bench", "--name", bench.name, "--key")
    assert "passgate remote fetch --key PRIVATE" in host(*deploy, private, code=2).err
    private.chmod(0o600)
    assert "the worker that took this run can read" in bench("fetch", "--key", private, code=2).err
    monkeypatch.setattr("passgate.remote.signing.host", lambda: "laptop")
    assert "not a private key" in bench("fetch", "--key", public, code=2).err
    first = Path(bench("fetch", "--key", private, "--json").json["bundle"]).read_bytes()

    host.git("worktree", "remove", "--force", unsigned["worktree"])
    assert "was removed" in bench("run", code=2).err
    assert bench("wait", "--json").json["prefect_state"] == "Completed"
    signed = Path(bench("fetch", "--key", private, "--json").json["bundle"])
    assert signed.read_bytes() == first
    check = ("verify", signed, "--key", public, "--base", "HEAD~", "--strict")
    laptop(*check, "--commit", "HEAD", code=0)
    laptop(*check, "--commit", "HEAD~", code=3)


def test_a_worker_that_is_given_a_key_takes_no_step(bench):
    run = bench.queue().run
    with mock.patch.dict(os.environ, PREFECT__FLOW_RUN_ID=run.id):
        bench.host("remote", "work", "./tune.yaml", f"--repo={bench.host.root}", "--patience=60", "--key=/k", code=0)
    assert "deploy without --key" in bench("wait", code=2).text
    assert run.get("pin") is None


def test_no_secret_is_sent_to_prefect(bench, monkeypatch):
    secret = "made-up-4711-word"
    setting = ("--set", f"word=https://me:{secret}@example.org")
    bench.host("deploy", "tune.yaml", "--pool", "bench", *setting, code=2)
    assert "worker's environment" in bench.laptop("remote", "start", bench.name, *setting, code=2).err
    monkeypatch.setenv("MY_TOKEN", secret + "2")
    bench.host.write("tune.yaml", "name: tune\nsteps: [{id: a, run: 'echo saw $MY_TOKEN; exit 1'}]")
    bench.host.commit()
    run = bench.queue().turn().run
    bench("run", *setting, code=2)
    stored = str([run.state(), run.record, run.under("view-"), *map(transfer.decode, run.under("file-").values())])
    assert "saw ***" in stored
    assert secret not in stored


def test_a_failed_step_is_reverted_or_set_right_and_a_run_aborted(bench):
    bench.queue("--set", "word=quick").turn().to_the_edit().laptop.write("a.txt", "fast\n")
    bench("submit", "fix")
    assert bench("wait", "--json", code=1).json["next"] == "check"
    bench.run.set_state("SCHEDULED", "AwaitingWorker")  # the server took it for dead just as it failed
    assert bench.turn().run.state()["type"] == "FAILED"
    assert bench.worktree.taken().count("check") == 1
    bench("revert")
    assert (bench.worktree.read("a.txt"), bench.laptop.read("a.txt")) == ("slow\n", "fast\n")
    assert "no such setting" in bench("run", "--set", "wrod=fast", code=2).err
    assert bench.run.state()["name"] == "AwaitingFix"
    assert bench("run", "--set", "word=fast", "--json", code=4).json["next"] == "fix"
    aborted = bench("abort", "--json")
    assert aborted.json["aborted"]
    assert aborted.reason["command"] == "passgate remote start DEPLOYMENT"
    assert bench.run.state()["type"] == "CANCELLED"
    fetched = bench("fetch", "--json").json
    assert (Path(fetched["page"]).is_file(), fetched["bundle"]) == (True, None)


@pytest.mark.real
def test_a_probe_and_a_binary_change_inside_a_submodule(bench, tmp_path, monkeypatch):
    for name, value in {"COUNT": "1", "KEY_0": "protocol.file.allow", "VALUE_0": "always"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    library, host, laptop = Project(tmp_path / "library"), bench.host, bench.laptop
    library.write("lib.txt", "old\n")
    library.commit()
    host.git("submodule", "-q", "add", library.root, "lib")
    host.write(
        "tune.yaml",
        """
        steps:
          - {id: probe, await: probe}
          - {id: look, with_probe: true, run: cp a.txt "$PASSGATE_OUT/seen.md"}
          - {id: fix, await: edit}
        """,
    )
    host.commit()
    laptop.git("pull", "-q")
    laptop.git("submodule", "-q", "update", "--init")
    laptop.write("a.txt", "timers\n")
    bench.queue().turn()("submit", "probe")
    assert (bench.worktree.evidence("look") / "seen.md").read_text() == "timers\n"
    assert "never counts as a fix" in bench("submit", "fix", code=3).out
    laptop.write("a.txt", "slow\n")
    laptop.write("lib/lib.txt", "new\0")
    assert bench("submit", "fix", "--json").json["state"] == "done"
    assert (bench.worktree.read("lib/lib.txt"), host.read("lib/lib.txt")) == ("new\0", "old\n")


@pytest.mark.parametrize("where", ["_answer", "look"])
def test_what_is_handed_in_twice_or_across_a_death_counts_once(bench, where):
    bench.queue().turn()("skip", "capture", "--reason", "no device")
    words = ("remote", "submit", "cause", bench.laptop.write("../note.md", NOTE), "--run", bench.run.id, "--no-wait")
    for _ in range(2):
        bench.laptop(*words, code=0)
    with mock.patch.object(worker, where, side_effect=Died), pytest.raises(Died):
        bench.turn()
    assert bench.turn().run.state()["name"] == "AwaitingFix"
    assert bench.worktree.taken() == ["build", "capture", "cause"]
    assert [reply["code"] for reply in bench.run.under("reply-submit").values()] == [0]


def test_a_pinned_run_is_handed_back_by_another_host_and_never_begun_again(bench, tmp_path):
    bench.queue().turn(PASSGATE_HOST="npu-1").turn(PASSGATE_HOST="npu-2", PASSGATE_HOME=str(tmp_path / "other"))
    assert (bench.run.state()["type"], bench.run.state()["name"]) == ("SCHEDULED", "AwaitingHost")
    assert "Its journal is on npu-1" in bench("status").out
    assert not (tmp_path / "other").exists()
    assert bench.turn(PASSGATE_HOST="npu-1").worktree.taken() == ["build"]
    shutil.rmtree(bench.run.get("pin")["folder"])
    assert "journal is gone" in bench.turn(PASSGATE_HOST="npu-1")("wait", code=2).out


def test_a_run_that_keeps_dying_is_not_queued_for_ever(bench):
    bench.queue()
    for _ in range(3):
        with mock.patch.object(worker, "_attempt", side_effect=Died), pytest.raises(Died):
            bench.turn()
    assert "died 3 times" in bench.turn()("wait", code=1).out
    assert bench("run", "--json", code=4).json["next"] == "capture"


def test_a_run_that_cannot_begin_says_why(bench):
    assert "'nope' is not a commit" in bench.queue("--revision", "nope").turn()("wait", code=2).out
    assert "Did you mean 'word'" in bench.queue("--set", "wordd=1").turn()("wait", code=2).out
    assert bench.run.state()["type"] == "FAILED"
    assert bench("abort", "--json").json["state"] == "cancelled"


def test_cancel_while_it_waits_holds_until_run(bench):
    bench.queue().turn().run.set_state("CANCELLING", "Cancelling", force=False)
    assert bench("status", "--json").json["state"] == "cancelled"
    assert "was cancelled" in bench("skip", "capture", "--reason", "none", code=2).err
    bench("run", code=4)


def test_fetch_writes_nothing_outside_its_folder_or_over_a_file(bench, tmp_path):
    view, out = bench.queue().turn().run.view(), tmp_path / "out"
    digest = hashlib.sha256(b"x").hexdigest()
    bench.run.put(f"file-{digest}", transfer.encode(b"x"))
    out.mkdir()
    (out / "mine.md").write_text("mine")
    (out / "link").symlink_to(tmp_path)
    (out / "dangling").symlink_to(tmp_path / "escaped")
    for name in ("../escaped", str(tmp_path / "escaped"), "link/escaped", "dangling", "mine.md", ".git/config", "a\0"):
        bench.run.publish(view | {"files": {name: digest}})
        bench("fetch", "-o", out, code=2)
    assert not (tmp_path / "escaped").exists()
    assert sorted(path.name for path in out.iterdir()) == ["dangling", "link", "mine.md"]
    assert (out / "mine.md").read_text() == "mine"

    with (tmp_path / "large").open("wb") as file:
        file.truncate(transfer.MAX_BYTES + 1)
    assert "at most 32 MiB" in bench("submit", "capture", tmp_path / "large", code=2).err


def test_deploy_says_what_is_wrong_and_replaces_its_own(bench, monkeypatch):
    host, deploy = bench.host, ("deploy", "tune.yaml", "--pool", "bench", "--name", bench.name)
    assert "Did you mean 'bench'" in host("deploy", "tune.yaml", "--pool", "bnech", code=2).err
    assert "no such setting" in host(*deploy, "--set", "size=1", code=2).err
    assert "cron" in host(*deploy, "--cron", "daily", code=2).err
    assert "Commit it" in host("deploy", host.write("new.yaml", FLOW), "--pool", "bench", code=2).err
    assert "no deployment 'nope'" in host("remote", "start", "nope", code=2).err
    for extra, schedules in ((("--cron", "0 2 * * *"), 1), (("--set", "word=a b"), 0)):
        made = Team().call(f"/deployments/{host(*deploy, *extra, '--json', code=0).json['id']}")
        assert len(made["schedules"]) == schedules
    assert made["parameters"] == {"revision": "HEAD", "settings": ["word=a b"]}
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", "wrong")
    assert "PREFECT_API_AUTH_STRING" in host(*deploy, code=2).err
    monkeypatch.delenv("PREFECT_API_URL")
    assert "PREFECT_API_URL is not set" in host(*deploy, code=2).err


def test_large_files_patches_and_bundles_pass_a_server_with_the_limits_of_prefect_cloud(bench, monkeypatch):
    host, laptop, noise = bench.host, bench.laptop, random.Random(1).randbytes(4 << 20)
    host.write("tune.yaml", "name: tune\nsteps: [{id: capture, await: files}, {id: fix, await: edit}]")
    host.commit()
    laptop.git("pull", "-q")
    (dump := laptop.root.parent / "dump.bin").write_bytes(noise)
    with cloud(Team().endpoint) as server:
        monkeypatch.setenv("PREFECT_API_URL", server.url)
        bench.queue().turn()
        server.refusals.append((429, "1"))
        bench("submit", "capture", dump)
        (laptop.root / "table.bin").write_bytes(noise)
        bench("submit", "fix")
        fetched = bench("fetch", "--json").json
        bench.run.put("quotes", {"text": '"\\' * (1 << 20)})  # the worst case for JSON's escapes
        assert bench.run.get("quotes") == {"text": '"\\' * (1 << 20)}
        assert (bench.worktree.evidence("capture") / "files/dump.bin").read_bytes() == noise
        assert (bench.worktree.root / "table.bin").read_bytes() == noise
    assert max(server.sizes) <= MOST_BYTES
    assert (Path(fetched["bundle"]).stat().st_size > len(noise), fetched["warnings"]) == (True, [])


def test_an_english_workers_results_read_in_chinese(bench, monkeypatch):
    bench.queue().turn()("skip", "capture", "--reason", "no device")
    empty = bench.laptop.write("../note.md", "## Cause\n")
    assert "fix the note, then" in bench("submit", "cause", empty, code=3).out
    monkeypatch.setenv("PASSGATE_LANGUAGE", "zh")
    monkeypatch.setattr(bench, "turn", language.speaking("en")(partial(bench.turn, PASSGATE_LANGUAGE="en")))
    for shown in (bench("submit", "cause", empty, code=3).out, bench("status").out):
        assert shown.startswith(f"运行 {bench.run.name}：")
        assert not re.search(r"[a-z]+ [a-z]+ [a-z]+", re.sub(r"passgate remote [\w -]+", "", shown)), shown
