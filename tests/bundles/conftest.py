import pytest

from tests.bundles.reviewing import Review, begin, clone, export, fix, key_pair
from tests.support.project import Project


@pytest.fixture
def repo(project):
    return begin(project)


@pytest.fixture(scope="session")
def review(tmp_path_factory):
    """A finished run's bundles, and a clone that has never seen the run. Tests leave them as they are."""
    folder = tmp_path_factory.mktemp("review")
    author = begin(Project(folder / "author"))
    fix(author, "--set", "word=fix")
    author.commit()
    private, public = key_pair(folder, "team")
    signed = export(author, "--key", private, "-o", folder / "signed.zip")
    unsigned = export(author, "-o", folder / "unsigned.zip")
    return Review(author, clone(author, folder / "reviewer"), private, public, signed, unsigned)
