"""What `capture` says when it cannot record. tests/real has its runs with torch."""

import sys

import pytest


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["--", sys.executable, "-c", "import json"], 3, "No Python process imported torch."),
        (["--", f"{sys.executable} -c 'exit(7)'"], 1, "The program failed (exit code 7), and nothing was recorded."),
        (["--", "no-such-python", "m.py"], 2, "no-such-python cannot be run"),
        (["-o", ".", "--", "true"], 2, "is not empty"),
        (["--config", "none.json", "--", "true"], 2, "none.json cannot be read as JSON"),
        (["--step", "-1", "--", "true"], 2, "--step"),
    ],
)
def test_each_failure_is_named(project, words, code, message):
    assert message in project("capture", *words, code=code).text


def test_a_python_without_msprobe_stops_as_it_imports_torch(project):
    project.write("torch.py", "")
    project.write("msprobe.py", "")  # another package has this name
    project.write("m.py", "import torch\nopen('ran', 'w')\n")
    error = project("capture", "--json", "--", sys.executable, "m.py", code=2).json["error"]
    assert f"{sys.executable} -m pip install mindstudio-probe" in error
    assert not (project.root / "ran").exists()
