"""Planted secrets, looked for in all that passgate writes and prints."""

import json
import os
import shutil
from pathlib import Path
from unittest import mock

import pytest

from passgate.cli.main import guarded
from passgate.masking import mask
from passgate.reports.writer import Report
from tests.bundles.reviewing import begin, clone, export, members_of
from tests.support.project import wait_for

FLOW = """
params:
  env: {type: map, locked: true}
  api_token: {type: text, default: PLANTED-default-1}
  password: {type: text, default: PLANT, locked: true}
  word: plain
steps:
  - id: use
    run: |
      echo "$PASSGATE_ENV $PASSGATE_API_TOKEN $HF_TOKEN $PASSGATE_WORD" | tee "$PASSGATE_OUT/said.md" ../seen
      echo "$PASSGATE_PASSWORD" >> ../seen; echo --token PLANTED-in-flow-2 >> ../seen
      echo "{\\"said\\": \\"$HF_TOKEN\\"}" > "$PASSGATE_OUT/facts.json"
  - {id: cause, await: note}
  - {id: fix, await: edit}
  - id: check
    run: [sh, -c, 'echo "$1" | tee ../seen', --, "{{ params.api_token }}"]
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSGATE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_TOKEN", "PLANTED-variable-3")
    monkeypatch.setattr(mask, "_learnt", {})
    return tmp_path / "home"


@pytest.fixture
def repo(project):
    return begin(project)


def leaks(repo, *bundles):
    paths = [path for top in (".passgate", ".passgate/runs") for path in (repo.root / top).rglob("*")]
    written = {str(path): path.read_bytes() for path in paths if path.is_file()}
    for bundle in bundles:
        written |= members_of(bundle)
    return [name for name, data in written.items() if b"PLANT" in data]


def finish(repo):
    mask._learnt.clear()  # as in a new process
    repo.note("cause", "It failed with PLANTED-variable-3 and PLANTED-set-4.")
    repo.write("main.txt", "fixed\n")
    repo("submit", "fix", code=0)
    repo("run", code=0)


def test_a_run_gets_its_secrets_and_records_none(repo, home, tmp_path):
    repo.write("passgate.yaml", "env: {DB_PASSWORD: PLANTED-file-5}\nword: x PLANTED-variable-3\n")
    said = repo.start(FLOW, "--set", "env=API_TOKEN=PLANTED-set-4 MAX_TOKENS=4096", code=4).text
    assert repo.read("../seen").count("PLANT") == 7
    assert (repo.evidence("use") / "output.log").read_text() == (
        "DB_PASSWORD=***\nAPI_TOKEN=***\nMAX_TOKENS=4096 *** *** x ***\n"
    )
    finish(repo)
    assert (repo.read("../seen"), repo.taken().count("use")) == ("PLANTED-default-1\n", 1)
    said += "".join(repo(*words, code=0).text for words in (["log", "--json"], ["log"], ["status"], ["page"]))
    bundle = export(repo)
    assert (leaks(repo, bundle), "PLANT" in said) == ([], False)
    assert members_of(bundle)["run/journal.jsonl"] == (repo.run_folder / "journal.jsonl").read_bytes()
    assert {path.stat().st_mode & 0o77 for path in [home / "secrets", *(home / "secrets").iterdir()]} == {0}

    repo.commit()
    check = ("verify", bundle, "--commit", "HEAD", "--flow", tmp_path / "flow.yaml")
    repo(*check, code=0)
    shutil.rmtree(home)
    repo("verify", code=0)
    reviewer = clone(repo, tmp_path / "reviewer")
    reviewer(*check, "--expect", "api_token=another-one", code=0)
    reviewer(*check, "--expect", "word=other", code=3)


def test_a_changed_secret_stales_its_readers_and_breaks_its_lock(repo):
    repo.start(FLOW, "--set", "password=PLANTED-first-6", code=4)
    repo("run", "--set", "password=PLANTED-first-6", code=4)
    assert repo.taken() == ["use"]
    repo("run", "--set", "password=PLANTED-second-7", code=4)
    assert repo.taken() == ["use", "use"]
    repo.note("cause", "It is slow.")
    refused = repo("run", "--set", "password=PLANTED-third-8", "--json", code=3)
    assert "PLANT" not in refused.text
    repo.follow(refused.reason["command"].split("`")[1], code=4)
    assert (repo.taken().count("use"), leaks(repo)) == (2, [])


def test_a_lost_secret_is_asked_for_and_never_replaced_by_its_reference(repo, home):
    flow = (
        "params: {token: {type: text}}\nsteps: [{id: n, await: note}, {id: a, run: 'echo $PASSGATE_TOKEN > ../seen'}]"
    )
    repo.start(flow, "--set", "token=PLANTED-set-4", code=4)
    shutil.rmtree(home)
    repo.note("n", "Go on.")
    assert "Give it again" in repo("run", code=1).text
    repo("run", "--set", "token=PLANTED-set-4", code=0)
    assert repo.read("../seen") == "PLANTED-set-4\n"


def test_a_failure_and_a_trial(repo):
    flow = """
    steps:
      - {id: fix, await: edit}
      - id: a
        run: printf PLA; sleep 0.3; echo NTED-variable-3 https://me:$(echo PLA)NT@host; env > $PASSGATE_OUT/e; exit 1
    """
    repo.start(flow, code=4)
    repo.write("main.txt", "fixed\n")
    said = repo("try").text + repo("submit", "fix").text + repo("run", code=1).text
    assert said.count("| *** https://me:***@host") >= 2
    assert leaks(repo, export(repo)) == []


def test_a_killed_run_leaves_no_raw_log(repo):
    flow = "steps: [{id: a, run: 'echo $HF_TOKEN | tee $PASSGATE_OUT/own.txt; sleep 60'}]"
    process = repo.spawn("start", repo.write("../flow.yaml", flow))
    wait_for(lambda: any(log.read_text() for log in repo.root.glob(".passgate/runs/*/steps/*/output.log")))
    process.kill()
    process.communicate()
    assert [name for name in leaks(repo) if not name.endswith("own.txt")] == []
    repo("abort", "--reason", "PLANTED-variable-3 has expired", code=0)
    assert leaks(repo) == []


def test_output_that_starts_again_is_not_cut_within_a_secret(repo):
    repo.start("steps: [{id: a, run: 'echo one; sleep 0.3; echo $HF_TOKEN two > /dev/stderr'}]", code=0)
    assert (repo.evidence("a") / "output.log").read_text() == "*** two\n"


def test_a_saved_traceback(capsys):
    def fail(argv):
        raise KeyError(argv[-1], os.environ["HF_TOKEN"])

    with mock.patch("signal.signal"):
        assert guarded("passgate", ["start", "--set", "env=API_TOKEN=PLANTED-set-4"], fail) == 70
    said = capsys.readouterr().err
    saved = Path(said.split()[-1])
    assert "PLANT" not in said + saved.read_text()
    saved.unlink()


def test_a_run_from_before_masking_resumes_and_is_masked_as_it_is_packed(repo, monkeypatch):
    with mock.patch("passgate.masking.finding._kind", return_value=None), mock.patch.dict(os.environ, OLD="1"):
        repo.start(FLOW, "--set", "env=API_TOKEN=PLANTED-set-4", code=4)
    assert "PLANTED-set-4" in (repo.run_folder / "journal.jsonl").read_text()
    finish(repo)
    before = leaks(repo)
    bundle = export(repo)
    assert [name for name, data in members_of(bundle).items() if b"PLANT" in data] == []
    assert (leaks(repo), repo.taken().count("use")) == (before, 1)
    repo("verify", code=0)
    repo("verify", bundle, code=0)


def test_a_bundle_holds_nothing_from_outside_the_run_and_no_binary_with_a_secret(repo):
    repo.write("../private/.env", "OUTSIDE\n")
    flow = """
    steps:
      - id: a
        run: |
          cd "$PASSGATE_OUT"; echo own > own.md; ln -s own.md inner; printf '\\0%s' "$HF_TOKEN" > core
          ln -s "$PASSGATE_ROOT/../private/.env" report.md; ln -s report.md twice; ln -s "$PASSGATE_ROOT/.." folder
        outputs: [report.md]
    """
    repo.start(flow, code=0)
    members = members_of(bundle := export(repo))
    assert {Path(name).name for name in members if "/steps/" in name} == {"own.md", "inner", "output.log"}
    assert not any(b"OUTSIDE" in data or b"PLANT" in data for data in members.values())
    receipt = next(e for e in map(json.loads, members["run/journal.jsonl"].splitlines()) if e["kind"] == "receipt")
    assert receipt["bulk"] == ["core", "report.md", "twice"]
    repo("verify", bundle, code=0)


def test_copies_of_a_report(repo, monkeypatch):
    def run(context):
        (context.out / "report.md").write_text(os.environ["HF_TOKEN"])
        context.report = "report.md"
        Report(context).copy("copy_to")
        (context.out / "link.md").symlink_to(repo.write("../private.md", "OUTSIDE"))

    monkeypatch.setattr("passgate.engine.steps.attempt._perform", lambda context: run(context) or {})
    repo.start("params: {copy_to: ../copies}\nsteps: [{id: a, run: 'true'}]", code=0)
    repo("report", "-o", "../out", code=0)
    copies = [*repo.root.glob("../copies/*/*.md"), *repo.root.glob("../out/*")]
    assert [path.read_text() for path in copies] == ["***", "***"]
