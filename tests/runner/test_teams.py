"""Deployed runs on a stock Prefect server, with stock workers."""

import itertools
import json
import time
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from passgate.remote.team import Team
from tests.runner.support import until
from tests.runner.team import Site, descendants, kill_with_children
from tests.support.project import Project, is_alive

SECONDS = 400
FLOW = """
name: tune
params:
  scratch: {incidental: true}
steps:
  - id: build
    run: echo "$PASSGATE_RUN" >> "$PASSGATE_SCRATCH/builds"; echo compiling main.c
  - id: cause
    await: note
    sections: [Cause]
  - id: fix
    await: edit
  - id: measure
    alone: true
    run: |
      echo "$PASSGATE_RUN $$ $(date +%s.%N)" >> "$PASSGATE_SCRATCH/began"
      until [ -e "$PASSGATE_SCRATCH/release" ]; do sleep 0.1; done
      cp speed.txt "$PASSGATE_OUT/result.md"
      echo "$$ $(date +%s.%N)" >> "$PASSGATE_SCRATCH/ended"
"""


@pytest.fixture
def team(tmp_path, monkeypatch):
    site = Site(tmp_path)
    for name, value in site.login.items():
        monkeypatch.setenv(name, value)
    try:
        site.start_server()
        workers = [site.start_worker("first")]
        until(site.has_pool, SECONDS)
        host = Project(tmp_path / "host")
        host.write("tune.yaml", FLOW)
        host.write("speed.txt", "slow\n")
        host.commit()
        host.git("clone", "-q", ".", "../laptop")
        deploy = ("deploy", "tune.yaml", "--pool", "bench", "--set", f"scratch={tmp_path}", "--patience", "10")
        host(*deploy, code=0)
        laptop = Project(tmp_path / "laptop", git=False)
        yield SimpleNamespace(site=site, workers=workers, host=host, laptop=laptop, deploy=deploy)
    finally:
        site.stop()


def remote(team, *words, code=0):
    """In a process of its own, which a run that never goes on cannot hold for ever."""
    process = team.laptop.spawn("remote", *words, "--json", prefect=True)
    try:
        out, err = process.communicate(timeout=SECONDS)
    finally:
        process.kill()
    assert process.returncode == code, out + err
    return json.loads(out)


def lines(file):
    return [line.split() for line in file.read_text().splitlines()] if file.exists() else []


def said(name, logger="passgate"):
    return [entry["message"] for entry in Team().find(name, to_change=False).logs(logger)[0]]


def states(name):
    run = Team().find(name, to_change=False)
    return [state["name"] for state in run.team.call(f"/flow_run_states/?flow_run_id={run.id}")]


def test_two_runs_outlive_a_killed_worker_and_never_measure_at_once(team, tmp_path):
    team.workers.append(team.site.start_worker("second"))
    team.host.write("speed.txt", "the host's own work in progress\n")
    names = [remote(team, "start", "tune", "--no-wait")["name"] for _ in range(2)]
    for name in names:
        assert remote(team, "wait", name, code=4)["next"] == "cause"
    until(lambda: not any(descendants(worker.pid) for worker in team.workers))

    for name in names:
        Path(remote(team, "next", name)["form"]).write_text("## Cause\nIt scans the list for each item.\n")
        remote(team, "submit", "cause", "--run", name)
    for name in names:
        team.laptop.write("speed.txt", f"made fast by {name}\n")
        remote(team, "submit", "fix", "--run", name)

    # The first measurement lasts until the second has either queued or, were there no lock, begun.
    def queued():
        return [line for name in names for line in said(name) if line.startswith("Waiting for another measurement")]

    until(lambda: len(began := lines(tmp_path / "began")) == 2 or (began and queued()), SECONDS)
    victim, pid, _ = lines(tmp_path / "began")[0]
    [worker] = [each for each in team.workers if int(pid) in descendants(each.pid)]
    killed = time.time()
    kill_with_children(worker)
    until(lambda: not is_alive(pid))
    (tmp_path / "release").touch()

    for name in names:
        assert remote(team, "wait", name)["state"] == "done"
        fetched = remote(team, "fetch", name)
        [result] = Path(fetched["folder"]).glob("steps/*-measure/result.md")
        assert result.read_text() == f"made fast by {name}\n"
    ended = {pid: killed} | {each: float(when) for each, when in lines(tmp_path / "ended")}
    spans = sorted((float(when), ended[each]) for _, each, when in lines(tmp_path / "began"))
    assert len(spans) == 3
    assert all(earlier[1] < later[0] for earlier, later in itertools.pairwise(spans)), spans
    assert victim in queued()[0]
    assert "AwaitingWorker" in states(victim)
    assert len(lines(tmp_path / "builds")) == 2
    assert said(victim, "passgate.output") == ["compiling main.c"]
    assert [run["state_type"] for run in Team().call("/flow_runs/filter", {})] == ["COMPLETED"] * 2
    assert team.host.git("status", "--porcelain", "--ignored") == " M speed.txt\n"


@pytest.mark.real
def test_a_schedule_starts_a_run(team):
    team.host(*team.deploy, "--cron", "* * * * *", code=0)
    [first, *_] = until(lambda: remote(team, "runs")["runs"], SECONDS)
    assert remote(team, "wait", first["name"], code=4)["next"] == "cause"
    record = Team().find(first["name"], to_change=False).record
    assert record["auto_scheduled"]
    early = datetime.fromisoformat(record["expected_start_time"]) - datetime.fromisoformat(record["start_time"])
    assert early.total_seconds() < 1  # a worker fetches it 10 s early, and Prefect rounds the wait


@pytest.mark.real
def test_resume_cancel_abort_and_a_worker_that_is_stopped(team, tmp_path):
    name = remote(team, "start", "tune", code=4)["name"]
    run = Team().find(name, to_change=True)
    run.team.call(f"/flow_runs/{run.id}/resume", {})
    assert remote(team, "wait", code=4)["prefect_state"] == "AwaitingCause"
    assert states(name).count("AwaitingCause") == 2
    remote(team, "submit", "cause", team.laptop.write("../note.md", "## Cause\nA scan.\n"))
    team.laptop.write("speed.txt", "fast\n")
    remote(team, "submit", "fix")

    def measuring(number):
        return until(lambda: lines(tmp_path / "began")[number - 1 :], SECONDS)[0][1]

    pid = measuring(1)
    run.set_state("CANCELLING", "Cancelling", force=False)
    assert remote(team, "wait", name, code=130)["state"] == "cancelled"
    until(lambda: not is_alive(pid))
    time.sleep(15)  # past the patience, after which a silent run would be queued again
    assert run.state()["type"] == "CANCELLED"

    remote(team, "run", name, "--no-wait")
    pid = measuring(2)
    team.workers[0].terminate()
    team.site.start_worker("second")
    pid, stopped = measuring(3), pid
    assert not is_alive(stopped)

    assert remote(team, "abort", name, "--reason", "wrong idea")["aborted"]
    assert not is_alive(pid)
    until(lambda: run.state()["type"] == "CANCELLED")
