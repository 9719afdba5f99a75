"""The polluter step, in a flow of its own."""

import sys
from unittest import mock

import pytest

from passgate.engine.context import Context

FLOW = """
    uses: [debug, polluter]
    steps:
      - {id: polluter, task: polluter, optional: true, when: params.polluter.test}
"""
TESTS = """
    import os, unittest
    seen = set()
    with open(os.environ["STARTS"], "a") as file:
        file.write(".")
    class T(unittest.TestCase):
        def test_a(self): pass
        def test_b(self): seen.add(1)
        def test_v(self): assert not seen
"""


def start(project, *settings, code):
    project.write("test_x.py", TESTS)
    project.commit()
    env = f"debug.env=STARTS={project.root.parent}/starts"
    settings = ("debug.command=false", env, f"polluter.python={sys.executable}", *settings)
    return project.start(FLOW, *(word for setting in settings for word in ("--set", setting)), code=code)


def test_it_is_skipped_without_a_test(project):
    start(project, code=0)
    assert project.states() == {"polluter": "skipped"}


@pytest.mark.real
def test_pytest_leaves_nothing_in_the_source(project):
    start(project, "polluter.test=test_x.py::T::test_v", "polluter.args=-q test_x.py", code=0)
    assert project.receipts("polluter")[-1]["facts"]["polluters"] == ["test_x.py::T::test_b"]
    assert project.git("status", "--porcelain", "--ignored").split() == ["!!", ".passgate/"]


def test_an_interrupted_search_repeats_only_its_collection(project):
    execute = Context.execute

    def interrupted(context, *args, **options):
        if len(context.processes) == 5:
            raise KeyboardInterrupt
        return execute(context, *args, **options)

    with mock.patch.object(Context, "execute", interrupted):
        start(project, "polluter.test=test_x.T.test_v", "polluter.unittest=true", code=130)
    project("run", code=0)
    facts = project.receipts("polluter")[-1]["facts"]
    assert (facts["verdict"], facts["test"], facts["polluters"]) == ("pass", "test_x.T.test_v", ["test_x.T.test_b"])
    assert len(project.read("../starts")) == facts["runs"] + 1
    assert facts["command"].startswith("env STARTS=")
    assert any("AssertionError" in log.read_text() for log in project.evidence("polluter").glob("*.log"))
    assert project.git("status", "--porcelain", "--ignored").split() == ["!!", ".passgate/"]
