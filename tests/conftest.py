from pathlib import Path

import pytest
from hypothesis import settings

from tests.project import Project

pytest_plugins = ["tests.prefect_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def samples():
    """Real tools' outputs, which are kept beside the repository and not in it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "samples"
    if not folder.is_dir():
        pytest.skip("the folder of real samples is absent")
    return folder


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "repo")


@pytest.fixture(scope="session", autouse=True)
def _own_measurement_lock(tmp_path_factory):
    """Tests must neither wait for a real measurement on this machine nor hold one up."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PASSGATE_MEASUREMENT_LOCK", str(tmp_path_factory.mktemp("lock") / "measurement"))
        yield
