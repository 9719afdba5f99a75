import shutil
import tempfile
from pathlib import Path
from unittest import mock

import pytest
import yaml

from tests.bundles.reviewing import export, key_pair, members_of
from tests.support.project import Project
from tests.tasks import paper_compiler
from tests.tasks.paper_compiler import SETTINGS, Paper

TOKEN = "sk-4f9a8b7c6d5e4f3a2b1c"
SCRIPT = f'API_KEY = "{TOKEN}"\ntoken = next_token\n'


def optimised(folder):
    """Its workload lies outside the repository, and its build names a file by the author's own path."""
    author = Paper.new(folder / "author")
    script = author.write("../models/net/model.py", SCRIPT)
    author.write("../models/weights/w.txt", "1 2 3")
    author.write("../models/weights/.env", "private")
    settings = yaml.safe_load(SETTINGS)
    settings["workload"] |= {"script": str(script), "inputs": ["../models/weights", "data"]}
    settings["workload"] |= {"env": {"HF_TOKEN": "abcd1234efgh5678", "NOTE": "a\x1b[2Kb\u202e"}}
    settings["build"]["command"] = (
        f'test -f {author.root}/data/made.txt\ntouch "$MARK"\n' + settings["build"]["command"]
    )
    author.write("passgate.yaml", yaml.safe_dump(settings | {"needs_env": ["CFLAGS"], "goal": {"gain": "30%"}}))
    author.write(".gitignore", "data/\n")
    author.write("data/made.txt", "generated")
    author.commit()
    with mock.patch.dict("os.environ", CFLAGS="-O3", MARK=str(folder / "built")):
        author("start", "pass-perf", code=4)
        author.hand_in("understand", dict.fromkeys(paper_compiler.UNDERSTANDING, "It is slow."))
        author.analyse("FindUsers")
        assert author.edit(FindUsers=0).code == 0
    author.commit()
    return author


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    """The author's files are gone by the time that the bundle is read."""
    folder = tmp_path_factory.mktemp("sent")
    author = optimised(folder)
    assert "3 files of the workload from outside the source" in author("export", "-o", folder / "run.zip", code=0).out
    export(author, "--key", key_pair(folder, "team")[0], "-o", folder / "signed.zip")
    author.git("branch", "before", "HEAD~")
    author.git("clone", "-q", "--bare", ".", str(folder / "origin"))
    for name in ("author", "models"):
        shutil.rmtree(folder / name)
    return folder


@pytest.fixture
def clone(sent, tmp_path, monkeypatch):
    monkeypatch.setenv("MARK", str(tmp_path / "built"))
    monkeypatch.delenv("CFLAGS", raising=False)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))

    def make(branch="main"):
        Project(tmp_path, git=False).git("clone", "-q", "--depth=1", "-b", branch, f"file://{sent}/origin", "clone")
        return Paper(tmp_path / "clone", git=False)

    return make


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_shallow_clone_measures_it_again_and_is_left_alone(sent, clone, tmp_path):
    reviewer = clone()
    reviewer.write("src/slow.cpp", "my own work")
    before = files_of(reviewer.root)
    result = reviewer("reproduce", sent / "signed.zip", "--key", sent / "team.pub", "--yes", "--json", code=0).json
    assert (result["verdict"], result["authenticated"], result["differs_from_head"]) == ("pass", True, [])
    assert result["measured"]["gain"] == pytest.approx(0.6, abs=0.03)
    assert result["claimed"]["gain"] == pytest.approx(0.6, abs=0.03)
    assert result["recipe"]["environment"] == {"CFLAGS": "-O3"}
    assert files_of(reviewer.root) == before and not list((tmp_path / "scratch").iterdir())


def test_a_clone_of_the_base_gets_the_change_from_the_bundle_and_is_told(sent, clone, tmp_path):
    result = clone("before")("reproduce", sent / "run.zip", "--yes", "--dir", tmp_path / "kept", code=0)
    assert "The gain holds" in result.out and "not your HEAD's. They differ in: src/slow.cpp" in result.out
    (kept,) = (tmp_path / "kept").iterdir()
    assert (kept / "workload/net/model.py").read_text() == 'API_KEY = "***"\ntoken = next_token\n'
    assert [path.name for path in (kept / "workload/weights").iterdir()] == ["w.txt"]


def test_nothing_runs_without_consent(sent, clone, tmp_path):
    reviewer = clone()
    result = reviewer("reproduce", sent / "run.zip", code=3)
    assert "Nothing was run" in result.out and "--yes" in result.out
    assert (
        '    | touch "$MARK"\n' in result.err and "$CFLAGS: -O3" in result.err and "outside/net/model.py" in result.err
    )
    assert r"a\u001b[2Kb\u202e" in result.err and "held secrets, so your own values are used: HF_TOKEN" in result.err
    with mock.patch("passgate.cli.commands.reproduce.sys") as terminal:
        terminal.stdin.readline.return_value = "\n"
        reviewer("reproduce", sent / "run.zip", code=3)
    assert not (tmp_path / "built").exists() and not list((tmp_path / "scratch").iterdir())


def test_a_bundle_is_verified_first(sent, clone, tmp_path):
    reviewer, data = clone(), bytearray((sent / "run.zip").read_bytes())
    data[200] ^= 1
    (tmp_path / "changed.zip").write_bytes(data)
    assert reviewer("reproduce", tmp_path / "changed.zip", "--yes", "--json", code=3).reason["rule"] == "intact"
    assert "not signed" in reviewer("reproduce", sent / "run.zip", "--key", sent / "team.pub", "--yes", code=3).out
    stored = Path(__file__).parents[1] / "fixtures/bundle-v1/run.zip"
    assert "reports no gain of a Pass" in reviewer("reproduce", stored, "--yes", code=3).out
    unrelated = Project(tmp_path / "unrelated")
    assert "src/slow.cpp" in unrelated("reproduce", sent / "run.zip", "--yes", "--json", code=3).reason["files"]
    assert not (tmp_path / "built").exists()


def test_no_secret_travels(sent):
    held = b"".join(members_of(sent / "run.zip").values())
    assert TOKEN.encode() not in held and b"abcd1234efgh5678" not in held


@pytest.mark.parametrize(
    ("build", "code", "verdict"),
    [
        ('{ grep -v Find src/slow.cpp; cksum src/slow.cpp; } > "$PASSGATE_INSTALL_DIR/slow.cpp"', 1, "fail"),
        ("false", 3, "inconclusive"),
    ],
)
def test_a_gain_that_is_not_there_and_a_baseline_that_does_not_build(sent, clone, build, code, verdict):
    result = clone()(
        "reproduce", sent / "run.zip", "--yes", "--set", f"build.command={build}", "--json", code=code
    ).json
    assert (result["verdict"], bool(result["measured"])) == (verdict, verdict == "fail")


def test_a_bundle_of_a_flow_that_kept_no_workload_says_what_it_lacks(sent, clone, monkeypatch):
    monkeypatch.setattr("passgate.bundles.recipe.KEEPER", "a task that the run did not have")
    reviewer = clone()
    reasons = reviewer("reproduce", sent / "run.zip", "--yes", "--json", code=3).json["reasons"]
    assert reasons[0]["message"].endswith("models/net/model.py, which workload.script names.")
    assert [reason["command"].split()[-1] for reason in reasons[1:]] == ["workload.inputs=PATH"] * 2
    given = ("--set", "workload.script=scripts/model.txt", "--set", "workload.inputs=")
    shown = reviewer("reproduce", sent / "run.zip", *given, code=3).text
    assert "Nothing was run" in shown and "author/data/made.txt, which is not on this machine" in shown
