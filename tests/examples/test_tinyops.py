"""The debug demo's whole story, with its commands run in this process."""

import shutil
import subprocess
import sys

import pytest

from passgate.demos import debug
from passgate.demos.demo import Demo, make_repository
from passgate.language import VARIABLE, choose
from tests.support.project import Project

pytestmark = pytest.mark.skipif(not all(map(shutil.which, debug.TOOLS)), reason="needs cc and make")


class InProcess(Demo):
    def call(self, *words):
        result = Project(self.root, git=False)(*words)
        print(result.text, end="", file=sys.stderr)
        return result.code


@pytest.mark.parametrize("language", ["en", pytest.param("zh", marks=pytest.mark.real)])
def test_the_demo_takes_a_real_bug_through_every_step(tmp_path, capsys, monkeypatch, language):
    root = make_repository(tmp_path / "tiny ops", debug.SUBJECT)
    monkeypatch.setenv(VARIABLE, language)
    choose()
    debug.play(InProcess(root, debug.PREPARED))
    project, printed = Project(root, git=False), capsys.readouterr().err

    assert set(project.states().values()) == {"done"}
    assert (project.status()["round"], project.status()["warnings"]) == (2, [])
    story = [
        "Launch only as many blocks as the input needs",
        "fails after tests.test_labels.Labels.test_one_hot_of_nothing",
        "The source has changed",
        "probe: after one_hot on 0 values the error is 9",
        "stand in no log of this run",
        "stale library: build/python/libtinyops.so",
        "launch(blocks_for(n), relu_kernel",
    ]
    positions = [printed.index(words) for words in story if language == "en" or "launch(" in words]
    assert positions == sorted(positions)
    left = [[site["function"] for site in each["facts"]["left_alone"]] for each in project.receipts("twins")]
    assert left == [["scale", "relu", "smooth_labels"], ["scale", "smooth_labels"]]
    assert {"en": "## Root cause", "zh": "## 根因分析"}[language] in project.read(project.status()["report"])
    assert "probe" not in project.git("diff", "HEAD")
    subprocess.run([sys.executable, "-m", "unittest"], cwd=root, check=True)
