import os
import random
import resource
import signal
import subprocess
import time

import pytest

from tests.engine.flows import CHAIN, PAUSED_CHAIN, held
from tests.support.project import is_alive, wait_for


def check_resumes(repo, pids):
    repo("run", code=0)
    wait_for(lambda: not any(map(is_alive, pids)), 20)
    assert (repo.evidence("three") / "three").read_text() == "half\nwhole\n"
    assert repo.taken().count("one") == 1
    repo("verify", code=0)


@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", 130), ("SIGHUP", 130), ("SIGKILL", -9)])
def test_a_signal_ends_the_children_and_the_run_resumes(repo, name, code):
    number = signal.Signals[name]
    # The tests themselves may be a background job, which ignores some signals.
    with held(repo, preexec_fn=lambda: code < 0 or signal.signal(number, signal.SIG_DFL)) as (process, pids):
        os.killpg(process.pid, number)
        assert process.wait() == code
        assert "Traceback" not in process.stderr.read()
    wait_for(lambda: not any(map(is_alive, pids)), 20)
    check_resumes(repo, pids)


def test_a_killed_keeper_fails_the_step(repo):
    with held(repo) as (process, pids):
        os.kill(pids[1], signal.SIGKILL)
        assert process.wait() == 1
    assert repo.receipts("two")[0]["processes"][0]["ending"] == "killed"
    check_resumes(repo, pids)


def test_orphans_of_a_passgate_killed_with_its_keeper_are_ended_by_the_next(repo):
    with held(repo) as (process, pids):
        process.send_signal(signal.SIGSTOP)
        os.kill(pids[1], signal.SIGKILL)
        process.kill()
    assert is_alive(pids[0])
    check_resumes(repo, pids)


def test_kill_9_at_random_moments(repo):
    steps = "".join(f"- {{id: s{n}, run: 'echo {n} > $PASSGATE_OUT/x', outputs: x}}\n" for n in range(30))
    repo.start(f"steps:\n- {{id: go, await: note}}\n{steps}", code=4)
    repo.note("go", "All set.")
    journal, chance = repo.run_folder / "journal.jsonl", random.Random(1)
    for _ in range(8):
        size = journal.stat().st_size
        with repo.spawn("run") as process:
            wait_for(lambda: journal.stat().st_size != size or process.poll() is not None)  # noqa: B023
            time.sleep(chance.uniform(0, 0.08))
            process.kill()
        assert repo.status()["state"] in ("ready", "done")
    repo("run", code=0)
    assert repo.taken() == ["go", *(f"s{n}" for n in range(30))]
    repo("verify", code=0)


@pytest.mark.parametrize(
    "tear",
    [lambda line: line[:-1], lambda line: line[:40], lambda line: bytes(40) + line[40:]],
    ids=["no newline", "cut", "a hole of zeros"],
)
def test_a_torn_last_line_costs_only_its_own_step(repo, tear):
    repo.start(PAUSED_CHAIN, code=4)
    journal = repo.run_folder / "journal.jsonl"
    *lines, last = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join(lines) + tear(last))
    assert repo.states()["three"] == "pending"
    repo("run", code=4)
    repo.note("sign", "Fine.")
    assert repo.taken() == ["one", "two", "three", "sign"]
    repo("verify", code=0)


@pytest.mark.parametrize(
    "damage", [lambda line: line.replace(b"done", b"fine"), lambda line: b""], ids=["changed", "removed"]
)
def test_a_damaged_middle_line_stops_everything_but_a_restart(repo, damage):
    repo.start(CHAIN, code=0)
    journal = repo.run_folder / "journal.jsonl"
    lines = journal.read_bytes().splitlines(keepends=True)
    damaged = b"".join([*lines[:2], damage(lines[2]), *lines[3:]])
    journal.write_bytes(damaged)
    for command in (["run"], ["run", "--set", "source=."], ["submit", "one"], ["abort"], ["report"], ["verify"]):
        repo(*command, code=3)
    repo("gc", code=0)
    assert journal.read_bytes() == damaged
    reason = repo.status()["reasons"][0]
    assert reason["message"].startswith("Line 3 of")
    repo.follow(reason["command"], code=0)
    repo("verify", code=0)
    assert next(journal.parent.glob("journal.damaged-*")).read_bytes() == damaged


def test_a_damaged_first_line_hides_no_other_run(repo):
    repo.start(CHAIN, code=0)
    (repo.run_folder / "journal.jsonl").write_text("{}\n")
    assert "first line is damaged" in repo("status", code=3).err
    repo.start(CHAIN, code=0)
    assert [run["state"] for run in repo("runs", "--json").json["runs"]] == ["unreadable", "done"]


@pytest.mark.parametrize("room", [0, 100, 400])
def test_a_journal_that_cannot_grow(repo, room):
    repo.start(CHAIN.replace("steps:", "steps:\n  - {id: go, await: note}"), code=4)
    repo.note("go", "All set.")
    most = (repo.run_folder / "journal.jsonl").stat().st_size + room
    process = repo.spawn("run", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most, most)))
    _, err = process.communicate()
    assert (process.returncode, "File too large" in err, "Traceback" in err) == (1, True, False)
    repo("run", code=0)
    repo("verify", code=0)


@pytest.fixture
def small_disk(repo):
    folder = repo.root / ".git" / "passgate"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("mounting is not allowed here")
    yield
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.usefixtures("small_disk")
def test_an_output_cut_short_by_a_full_disk_is_never_evidence(repo):
    careless = 'echo x > "$PASSGATE_OUT/two"; head -c $(cat ../bytes) /dev/zero > "$PASSGATE_OUT/big" || true'
    repo.write("../bytes", "2000000")
    flow = CHAIN.replace('cp "$PASSGATE_STEP_ONE/one" "$PASSGATE_OUT/two"', careless).replace("[two]", "[big]")
    result = repo.start(flow)
    assert result.code in (1, 3)
    assert "disk is full" in result.text or "No space left" in result.text
    assert repo.states()["two"] != "done"
    assert repo("gc", "--json", code=0).json["bytes"] > 900_000
    repo.write("../bytes", "1000")
    repo("run", code=0)
    assert repo.taken().count("one") == 1
    repo("verify", code=0)
