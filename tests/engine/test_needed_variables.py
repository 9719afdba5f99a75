"""A run takes all of its steps with the same values of the variables under `needs_env`."""

import pytest

from tests.engine.flows import EDIT, open_edit


@pytest.fixture
def repo(project, monkeypatch):
    project.write("main.txt", "base\n")
    project.write("target.yaml", "needs_env: [TOOLKIT_HOME, PATH, MY_LIBRARY_PATH]")
    project.write("passgate.yaml", "target: target.yaml\nneeds_env: [MY_FLAGS, MY_TOKEN]")
    project.commit()
    for name, value in {"TOOLKIT_HOME": "/opt/kit", "MY_LIBRARY_PATH": "/a:/b", "MY_TOKEN": "s3cr3t-4711-abc"}.items():
        monkeypatch.setenv(name, value)
    open_edit(project)
    project.write("main.txt", "fixed\n")
    return project


@pytest.mark.parametrize(("name", "value"), [("TOOLKIT_HOME", ""), ("MY_LIBRARY_PATH", "/b:/a"), ("MY_FLAGS", "-O3")])
def test_a_candidate_is_not_checked_under_another_environment(repo, monkeypatch, name, value):
    with monkeypatch.context() as other:
        other.setenv(name, value)
        assert name in repo("try", "--json", code=3).reason["message"]
        repo("submit", "fix", code=0)
        taken = repo.taken()
        for command in (["run"], ["run", "--step", "check"]):
            assert repo(*command, "--json", code=3).json["reasons"] == repo.status()["reasons"]
        assert name in repo.status()["reasons"][0]["message"]
        assert repo.taken() == taken
    assert repo("run", "--json", code=4).json["next"] == "sign"


def test_noise_and_a_new_secret_are_no_change_and_no_secret_is_stored(repo, monkeypatch):
    monkeypatch.setenv("PATH", "/agent/bin", prepend=":")
    monkeypatch.setenv("MY_LIBRARY_PATH", "/a/:/b:/a:/b:")
    monkeypatch.setenv("MY_TOKEN", "an0ther-0815-xyz")
    repo("submit", "fix", code=0)
    assert repo("run", "--json", code=4).json["next"] == "sign"
    journal = (repo.run_folder / "journal.jsonl").read_text()
    assert "/opt/kit" in journal and "s3cr3t" not in journal and "an0ther" not in journal


def test_a_restart_takes_todays_values_and_removing_the_name_does_not(repo, monkeypatch):
    repo("submit", "fix", code=0)
    monkeypatch.setenv("MY_FLAGS", "-O3")
    repo.write("passgate.yaml", "target: target.yaml")
    monkeypatch.setenv("PASSGATE_LANGUAGE", "zh")
    assert "MY_FLAGS 原为 未设置，现为 -O3" in repo("run", code=3).text
    assert repo("run", "--restart", "--json", code=4).json["next"] == "cause"


def test_a_value_in_place_of_a_name_is_refused(project):
    project.write("passgate.yaml", "needs_env: [CC=clang]")
    assert "passgate.yaml:1" in project.start(EDIT, code=2).err
