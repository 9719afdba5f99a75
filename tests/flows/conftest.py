import shutil

import pytest
import yaml

from passgate.analysis.profile.profilers import choose
from passgate.errors import ToolError
from tests.flows.tiny import Tiny, install_tiny
from tests.support.project import Project


@pytest.fixture(scope="session")
def toolchain():
    if not shutil.which("c++"):
        pytest.skip("needs a C++ compiler")
    try:
        choose()
    except ToolError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def _profiled(tmp_path_factory, toolchain):
    tiny = Tiny.new(tmp_path_factory.mktemp("profiled") / "repo")
    assert tiny("start", "pass-perf", "--json", code=4).json["next"] == "understand"
    return tiny


@pytest.fixture
def fresh(tmp_path, toolchain):
    return Tiny.new(tmp_path / "repo")


@pytest.fixture
def profiled(_profiled, tmp_path):
    """A run that waits for its first note."""
    return _profiled.copy(tmp_path / "repo")


@pytest.fixture
def editing(profiled):
    """A run whose edit is open."""
    profiled.open_edit()
    return profiled


@pytest.fixture
def beside_installed(tmp_path, toolchain):
    """Makes a folder, with no repository, whose workload runs the compiler in tmp_path/installed."""

    def make(command, **workload):
        install_tiny(tmp_path / "installed")
        folder = Project(tmp_path / "survey", git=False)
        folder.write("input.txt", "10")
        workload |= {"command": command, "env": {"LD_LIBRARY_PATH": str(tmp_path / "installed")}}
        folder.write("passgate.yaml", yaml.safe_dump({"workload": workload}))
        return folder

    return make
