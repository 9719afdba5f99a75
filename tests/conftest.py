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
