import re
import shutil
import sys

import pytest

from passgate.demos.demo import Demo
from passgate.demos.precision import PREPARED, SUBJECT, play
from passgate.language import choose
from tests.support.project import Project

START = ("start", "precision", "--set", f"python={sys.executable}", "--json")
IN_MEMORY = """
    import numpy as np
    from passgate.checkpoints import check

    def kernel(x):
        saved = {"1_exp": [], "2_scale": []}
        for block in x:
            e = np.exp(block)
            saved["1_exp"].append(e)
            saved["2_scale"].append(e * 0.51)
        return saved

    x = np.linspace(0, 1, 12, dtype=np.float32).reshape(3, 4)
    check(kernel(x), {"1_exp": np.exp(x), "2_scale": np.exp(x) / 2})
"""


@pytest.fixture
def kernel(project):
    shutil.copytree(SUBJECT, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    project.commit()
    return project


def change(project, name, old, new):
    assert old in project.read(name)
    project.write(name, project.read(name).replace(old, new))


def hand_in(project, step, code):
    project("submit", step, code=0)
    return project("run", "--json", code=code)


def report(project):
    return (project.evidence("report") / "precision_report.md").read_text()


class InProcess(Demo):
    """The demo's commands, without a process or a server for each."""

    def __init__(self, project: Project):
        self.project, self.root, self.prepared = project, project.root, PREPARED

    def tell(self, text):
        pass

    def apply(self, patch):
        self.project.git("apply", PREPARED / patch)

    def passgate(self, *words, expect=0, then=None):
        result = self.project(*words, "--json", code=expect)
        assert not then or result.json["next"] == then


def test_the_demo_narrows_to_one_operation_and_fixes_it(kernel, monkeypatch):
    monkeypatch.setenv("PASSGATE_LANGUAGE", "zh")
    choose()
    play(InProcess(kernel))
    counts = [receipt["facts"]["count"] for step in ("baseline", "observe") for receipt in kernel.receipts(step)]
    assert counts == [8, 6, 1]
    text = report(kernel)
    assert "**问题已修复**。误差最早出现在 `squares / WIDTH`" in text
    assert "位于 `kernel.py:18`" in text
    assert "Add a checkpoint" not in (kernel.evidence("observe") / "checkpoints.md").read_text()
    assert "被步骤 `confirm` 拦下" in text and "2_norm、3_output" in text
    assert "1.4_squares" not in kernel.read("kernel.py")
    kernel("verify", "--commit", "HEAD", code=0)


def test_rounds_that_do_not_narrow_and_fixes_that_hide_are_refused(kernel):
    kernel(*START, code=4)
    # Its number puts it inside the span, but it watches a tensor that is known to be good.
    change(kernel, "kernel.py", "        centred =", '        pass_verify_save(hidden, "1.5_same")\n        centred =')
    change(kernel, "golden.py", "    centred =", '    save(hidden, "1.5_same")\n    centred =')
    assert "no narrower" in hand_in(kernel, "probe", 3).reason["message"]
    change(kernel, "kernel.py", "squares / WIDTH", "squares / HIDDEN")
    assert "changed the result of 2_norm" in hand_in(kernel, "probe", 3).reason["message"]

    kernel("skip", "probe", "--reason", "I can see it", code=0)
    assert kernel("run", "--json", code=4).json["next"] == "fix"
    change(kernel, "kernel.py", "range(0, TOKENS, TILE)", "range(0, TILE, TILE)")
    assert "no longer compared" in hand_in(kernel, "fix", 4).reason["message"]
    kernel("revert", code=0)
    kernel.git("apply", PREPARED / "4-fix.patch")
    assert "not narrowed to one operation" in hand_in(kernel, "fix", 0).out
    assert "**not narrowed to one operation**" in report(kernel)
    assert "I can see it" in report(kernel)


def test_a_kernel_that_matches_needs_no_fix(kernel):
    kernel.git("apply", PREPARED / "4-fix.patch")
    kernel(*START, "--strict", code=0)
    kernel("verify", code=0)
    assert "matched from the start" in report(kernel)


def test_a_restart_does_not_hide_that_the_kernel_was_wrong(kernel):
    kernel(*START, code=4)
    kernel.git("apply", PREPARED / "3-bend-the-golden.patch")
    kernel("run", "--restart", "--strict", code=1)
    assert "Earlier in this run, `2_norm` did not match" in report(kernel)
    assert "from the start" not in report(kernel)


def test_a_test_may_fail_on_the_mismatch_but_may_not_break_off(kernel):
    change(kernel, "kernel.py", "    return out", "    raise AssertionError('not close')")
    kernel(*START, code=4)
    change(kernel, "kernel.py", "        result =", "        raise KeyError\n        result =")
    assert "KeyError" in kernel("run", "--restart", "--json", code=1).reason["message"]


def test_an_added_checkpoint_may_be_corrected(kernel):
    kernel(*START, code=4)
    change(kernel, "kernel.py", "        squares =", '        pass_verify_save(centred, "1.2_c")\n        squares =')
    change(kernel, "golden.py", "    variance =", '    save(-centred, "1.2_c")\n    variance =')
    hand_in(kernel, "probe", 4)
    assert kernel("next", "--json", code=0).json["evidence"][-1].endswith("observe/checkpoints.md")
    change(kernel, "golden.py", "save(-centred", "save(centred")
    hand_in(kernel, "probe", 4)
    kernel("skip", "probe", "--reason", "I can see it", code=0)
    kernel("run", code=4)
    kernel.git("apply", PREPARED / "4-fix.patch")
    hand_in(kernel, "fix", 0)
    assert "Round 2 corrected or removed `1.2_c`" in report(kernel)


def test_zero_inputs_are_refused(kernel):
    change(kernel, "kernel.py", "kernel(*make_inputs())", "kernel(*(each * 0 for each in make_inputs()))")
    assert "all-zero inputs" in kernel(*START, code=3).reason["message"]


def test_in_memory_with_one_operation_from_the_start(project):
    project.write("test_kernel.py", IN_MEMORY)
    project.write("passgate.yaml", 'precision.kernel: ["{{ params.python }}", test_kernel.py]')
    assert project(*START, code=4).json["next"] == "fix"
    assert "2_scale" in project("try", code=1).out
    change(project, "test_kernel.py", "0.51", "0.52")
    assert "2_scale" in hand_in(project, "fix", 4).reason["message"]
    change(project, "test_kernel.py", "e * 0.52", "(e * 0.501).astype(np.float16)")
    assert "coarser type" in hand_in(project, "fix", 4).reason["message"]
    change(project, "test_kernel.py", "(e * 0.501).astype(np.float16)", "e * 0.5")
    hand_in(project, "fix", 0)
    assert "first showed in `e * 0.51`" in report(project)
    assert re.search("`confirm` stopped it: .*2_scale", report(project))
