import pytest


@pytest.fixture
def repo(project):
    """A repository with one commit."""
    project.write("main.txt", "base\n")
    project.write("other.txt", "other\n")
    project.write(".gitignore", "ignored/\n")
    project.commit()
    return project
