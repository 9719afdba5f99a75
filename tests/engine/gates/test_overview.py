"""`runs` says of each run what `status` says, and its work on git does not grow with their number."""

import shutil
import subprocess
import time

import pytest

from tests.engine.flows import CAUSE, CHAIN, EDIT


def test_each_run_has_the_state_that_status_gives(repo):
    def start(name, flow, *args):
        repo("start", repo.write(f"../{name}.yaml", flow), *args)

    start("chain", CHAIN)
    start("edit", EDIT)
    start("narrow", EDIT, "--set", "generated=main.txt")
    start("failing", "steps: [{id: a, run: 'false'}]")
    start("open", EDIT)
    repo.note("cause", CAUSE)
    start("chain", CHAIN)
    shutil.rmtree(next((repo.run_folder / "steps").iterdir()))
    repo.write("main.txt", "changed\n")

    rows = repo("runs", "--json", code=0).json["runs"]
    told = [repo("status", row["run"], "--json").json for row in rows]
    assert [(row["state"], row["next"]) for row in rows] == [(each["state"], each["next"]) for each in told]
    assert [row["state"] for row in rows] == ["done", "refused", "waiting", "ready", "waiting", "ready"]


def test_500_runs_start_no_more_processes_than_a_few(repo, monkeypatch):
    for number in range(3):
        repo.write("main.txt", f"{number}\n")
        repo.start(EDIT, code=4)
    folder, started, popen = repo.run_folder, [], subprocess.Popen.__init__
    for number in range(4, 501):
        shutil.copytree(folder, folder.with_name(f"{number}-copy"))
    monkeypatch.setattr(subprocess.Popen, "__init__", lambda *a, **k: started.append(a) or popen(*a, **k))
    rows = repo("runs", "--json", code=0).json["runs"]
    assert [row["state"] for row in rows] == ["refused"] * 2 + ["waiting"] * 498
    assert 0 < len(started) < 10


@pytest.mark.parametrize(
    "harm",
    [
        lambda run: next(run.glob("steps/*/output.log")).write_text("other"),
        lambda run: next(run.glob("steps/*/output.log")).with_name("added").touch(),
        lambda run: (run / "flow.json").write_text("{}"),
        lambda run: (run / "journal.jsonl").write_text((run / "journal.jsonl").read_text().replace('"begin', '"x')),
    ],
)
def test_a_finished_run_is_judged_again_only_when_its_folder_changes(repo, monkeypatch, harm):
    def state():
        return repo("runs", "--json", code=0).json["runs"][0]["state"]

    repo.start(CHAIN, code=0)
    time.sleep(0.05)  # a file that was just written has no stamp to trust
    assert state() == "done"
    with monkeypatch.context() as patch:
        patch.setattr("passgate.engine.gates.overview.RunStatus", None)
        assert state() == "done"
    harm(repo.run_folder)
    assert state() == repo.status()["state"] != "done"
