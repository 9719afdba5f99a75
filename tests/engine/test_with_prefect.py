"""The engine under the real runner and the real server."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.engine.flows import CAUSE, EDIT, held
from tests.support.project import is_alive


def run(project, *args, code):
    process = project.spawn(*args, "--json", prefect=True)
    out, err = process.communicate()
    assert process.returncode == code, err
    return json.loads(out)


def flow_runs(home, name):
    with closing(sqlite3.connect(home / "server" / "prefect.db")) as database:
        return [state for (state,) in database.execute("select state_name from flow_run where name = ?", [name])]


def test_a_whole_run_is_one_flow_run(repo, prefect_home):
    name = run(repo, "start", repo.write("../flow.yaml", EDIT), code=4)["run"]
    assert flow_runs(prefect_home, name) == ["AwaitingCause"]
    repo.note("cause", CAUSE)
    repo.write("main.txt", "fixed\n")
    repo("submit", "fix", code=0)
    run(repo, "run", code=4)
    repo.note("sign", "Fine.")
    assert flow_runs(prefect_home, name) == ["Completed"]
    repo("verify", code=0)


def lose_the_flow_run(home, name):
    with closing(sqlite3.connect(home / "server" / "prefect.db", timeout=60)) as database, database:
        database.execute("pragma foreign_keys = on")
        assert database.execute("delete from flow_run where name = ?", [name]).rowcount == 1


def lose_the_database(home, _):
    for file in (home / "server").glob("prefect.db*"):
        file.unlink()


@pytest.mark.parametrize("lose", [lose_the_flow_run, pytest.param(lose_the_database, marks=pytest.mark.real)])
def test_sigterm_and_a_loss_in_prefect_lose_nothing(repo, prefect_home, monkeypatch, lose):
    monkeypatch.setenv("PREFECT_API_KEY", "not for steps")
    with held(repo, prefect=True) as (process, pids):
        process.terminate()
        assert process.wait() == 130
    assert not any(map(is_alive, pids))
    lose(prefect_home, repo.status()["run"])
    name = run(repo, "run", code=0)["run"]
    assert repo.taken() == ["one", "two", "three"]
    assert flow_runs(prefect_home, name) == ["Completed"]
    variables = (repo.evidence("three") / "env").read_text().splitlines()
    assert [line for line in variables if line.startswith(("PREFECT_", "NO_PROXY=*"))] == []
