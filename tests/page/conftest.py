import pytest

from tests.page.pages import Page


@pytest.fixture
def page(project):
    """Writes the latest run's page, and reads it."""
    return lambda *args: Page.of(project, *args)
