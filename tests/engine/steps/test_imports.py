import pytest

FLOW = """
steps:
  - {id: build, run: "true"}
  - {id: capture, await: files}
  - {id: judge, run: 'grep -r clean "$PASSGATE_STEP_CAPTURE/files"'}
"""


@pytest.fixture
def waiting(repo):
    repo("start", repo.write("flow.yaml", FLOW), code=4)
    assert repo("next", "--json").json["command"] == "passgate submit capture PATH"
    return repo


def test_files_copied_into_the_repository_are_taken_in_and_are_no_source(waiting):
    waiting.write("from npu/rank0/log", "clean")
    waiting("submit", "capture", "from npu", code=0)
    waiting("run", code=0)
    assert (waiting.evidence("capture") / "files/from npu/rank0/log").read_text() == "clean"
    assert len(waiting.receipts("build")) == 1
    waiting("verify", code=0)


def test_a_change_opens_it_again_and_the_same_bytes_need_a_reason(waiting):
    waiting("submit", "capture", waiting.write("../log", "dirty"), code=0)
    waiting("run", code=1)
    waiting.write("main.txt", "a fix")
    assert waiting("run", "--json", code=4).json["next"] == "capture"
    (reason,) = waiting("submit", "capture", waiting.write("../renamed", "dirty"), "--json", code=3).json["reasons"]
    assert reason["files"] == ["main.txt"]
    waiting("submit", "capture", "../log", "--reason", "only a comment changed", code=0)
    assert waiting.receipts("capture")[-1]["facts"]["reason"] == "only a comment changed"


def test_new_files_for_the_same_source_are_judged_again(waiting):
    waiting("submit", "capture", waiting.write("../log", "dirty"), code=0)
    waiting("run", code=1)
    waiting("submit", "capture", waiting.write("../log", "clean"), code=0)
    waiting("run", code=0)


@pytest.mark.parametrize(("paths", "code"), [([], 2), (["gone"], 2), (["."], 2), (["../empty"], 3)])
def test_what_cannot_be_taken_in(waiting, paths, code):
    (waiting.root.parent / "empty").mkdir()
    waiting("submit", "capture", *paths, code=code)
    assert waiting.receipts("capture") == []
