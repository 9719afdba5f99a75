import compileall
import json
import os
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest
import yaml

from passgate._util.resources import shipped
from passgate.analysis.profile.perf import probe
from passgate.engine import notes
from passgate.engine.flow.loader import find_flow, load_flow

REPOSITORY = Path(__file__).parents[2]


def test_a_folder_with_files_is_left_alone(project):
    assert "is not empty" in project("demo", "--dir", project.root, code=2).err


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    listed = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard"], cwd=REPOSITORY, text=True)
    for name in filter(lambda name: (REPOSITORY / name).is_file(), listed.splitlines()):
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "source" / name).write_bytes((REPOSITORY / name).read_bytes())
    subprocess.run([sys.executable, "-m", "build", "--wheel", "-o", folder, folder / "source"], check=True)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_module_and_only_passgate(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    assert {name.split("/")[0] for name in names if not name.startswith("passgate-")} == {"passgate"}
    assert sum(".data/scripts/" in name for name in names) == 4
    assert {str(path.relative_to(REPOSITORY)) for path in REPOSITORY.glob("passgate/**/*.py")} <= names


def shrink(file):
    """The same story in a fraction of the time. A gain as the goal makes it the same on a machine of any speed."""
    settings = yaml.safe_load(file.read_text())
    settings["workload"]["size"] = 18
    settings["profile"]["debug_size"] = 12
    settings["corpus"] = {"mutations": 200}
    settings["measure"]["count"] = False
    file.write_text(yaml.safe_dump(settings | {"goal": {"gain": "80%"}, "timings": {"runs": 2}}))


@pytest.mark.parametrize("workload", ["small", pytest.param("as shipped", marks=pytest.mark.real)])
def test_the_demo_runs_from_the_wheel(wheel, tmp_path, prefect_home, workload):
    if not probe().usable:
        pytest.skip("needs a profiler")
    # The wheel alone is installed. Its dependencies are borrowed, by a path that does not bring the checkout along.
    venv.create(tmp_path / "env")
    site = next(tmp_path.glob("env/lib/*/site-packages"))
    zipfile.ZipFile(wheel).extractall(site)
    (site / "borrowed.pth").write_text(str(Path(pytest.__file__).parents[1]))
    compileall.compile_dir(site, quiet=2)  # as an installer does
    if workload == "small":
        shrink(site / "passgate/examples/minigraph/compiler/passgate.yaml")
    command = [tmp_path / "env/bin/python", "-m", "passgate", "demo", "--dir", "kept here", "--json"]
    env = os.environ | {"PASSGATE_HOME": str(prefect_home)}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    status = json.loads(done.stdout)
    assert (status["state"], status["round"], status["warnings"]) == ("done", 2, [])
    assert Path(status["report"]).is_relative_to(tmp_path / "kept here")
    report = Path(status["report"]).read_text()
    assert "SquaringATensorFreesIt" in report and "`IssueAll`" in report
    story = [
        "are prepared",
        "the edit is not open",
        "Tests fail",
        "round 2 begins",
        "The smallest input",
        "meets the target",
    ]
    positions = [done.stderr.rindex(line) for line in story]
    assert positions == sorted(positions)


@pytest.mark.parametrize("note", sorted(shipped("examples").glob("*/prepared/*.zh.md")), ids=lambda note: note.name)
def test_a_chinese_note_has_the_sections_of_the_english_one(note):
    flow = load_flow(find_flow(note.parts[-3].replace("minigraph", "pass-perf")))
    sections = [names for step in flow.steps for names in step.sections]
    english, chinese = (notes.parse(path.read_text()) for path in (Path(str(note).replace(".zh.", ".")), note))
    filled = [[names for names in sections if each.section(names)] for each in (english, chinese)]
    assert filled[0] == filled[1] != []
