"""One real embedded Prefect server for the whole test session."""

import os

import pytest

from passgate.runner.server import embedded


@pytest.fixture(scope="session")
def prefect_home(tmp_path_factory):
    """A temporary PASSGATE_HOME with a running server. The variable stays set until the session ends."""
    home = tmp_path_factory.mktemp("passgate-home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("PREFECT_")]:
            patch.delenv(name)
        patch.setenv("PASSGATE_HOME", str(home))
        patch.setenv("PASSGATE_SERVER_IDLE", "1800")  # it goes by itself if the tests are killed
        try:
            embedded.ensure(lambda _: None)
            yield home
        finally:
            patch.setenv("PASSGATE_HOME", str(home))
            embedded.stop()
