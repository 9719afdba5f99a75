"""The triage flow on the demo's model, with a real ASan, real dumps and real timings."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from passgate.demos import triage
from tests.support.project import Project

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
PATCHES = sorted(triage.PREPARED.glob("*.patch"))
CLEAN = (
    "[mssanitizer] Start memcheck sanitizer on kernel k\n"
    "[mssanitizer] Sanitizer finished on kernel k. No error detected.\n"
)


@pytest.fixture
def model(tmp_path):
    project = Project(Path(shutil.copytree(triage.SUBJECT, tmp_path / "model")))
    project.commit()
    return project


def start(model, *settings, code):
    words = [word for setting in (f"python={sys.executable}", *settings) for word in ("--set", setting)]
    return model("start", "triage", *words, "--json", code=code).json


def lead(status):
    return status["next"], status["reasons"][0]["message"]


def test_three_faults_are_found_in_order_and_the_report_tells_the_story(model):
    step, message = lead(start(model, code=1))
    assert step == "sanitize" and "gather.c" in message
    assert model("run", "--step", "compare", "--json", code=3).json["reasons"][0]["step"] == "sanitize"

    model.git("apply", PATCHES[0])
    step, message = lead(model("run", "--json", code=1).json)
    assert step == "overflow" and "Torch.exp.0.forward" in message

    dump = model.evidence("overflow") / "captured"
    assert model("overflow", dump, "--accept", "Torch.pow.*", "--json", code=1).json["first"] == "Torch.exp.0.forward"
    assert model("overflow", dump, "--accept", "Torch.exp.*", "--json", code=0).json["verdict"] == "warning"

    model.git("apply", PATCHES[1])
    assert lead(model("run", "--json", code=1).json)[0] == "compare"
    assert model.receipts("compare")[-1]["facts"]["first"] == "Torch.add.0.forward"

    model.git("apply", PATCHES[2])
    model.write("unrelated.txt", "a second change")
    status = model("run", "--json", code=0).json
    assert any("Several things changed at once" in warning["message"] for warning in status["warnings"])
    report = Path(status["report"])
    text = report.read_text()
    assert text.count("### Attempt") == 3 and text.count("Several things changed at once") == 1
    assert "+    for (int token = 0; token < TOKENS; ++token) {" in text
    assert all(f"]({picture.name})" in text for picture in report.parent.glob("*.svg"))
    assert list(report.parent.glob("*timeline.svg")) and list(report.parent.glob("*error.svg"))


def test_a_merge_check_ends_with_one_stage(model):
    model.git("apply", PATCHES[0])
    model.commit()
    status = start(model, "until=sanitize", "language=zh", code=0)
    assert Path(status["report"]).read_text().count("**未执行**") == 3
    model("verify", "--commit", "HEAD", code=0)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASCEND_RT_VISIBLE_DEVICES", "3")
        start(model, "until=sanitize", code=0)
    (difference,) = model.receipts("environment")[-1]["facts"]["differences"]
    assert "ASCEND_RT_VISIBLE_DEVICES" in difference["key"]


def test_a_program_built_without_the_sanitizer_proves_nothing(model):
    assert start(model, "program=true", code=3)["next"] == "sanitize"


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
def test_a_clean_check_of_another_program_proves_nothing(model):
    message = lead(start(model, "sanitize.command=valgrind ls", code=3))[1]
    assert "not the model's program: it is ls" in message and "--set sanitize.not_needed=" in message


def test_having_nothing_to_check_is_a_reason_on_the_record(model):
    assert "takes a reason" in start(model, "sanitize.not_needed=true", code=2)["error"]
    assert "no stage is left" in start(model, "sanitize.not_needed=only numpy", "until=sanitize", code=2)["error"]
    model.write("exp.py", EXP)
    message = lead(start(model, f"program={sys.executable} exp.py 1 f2 0", "until=overflow", code=3))[1]
    assert "--set sanitize.not_needed=" in message
    status = model("run", "--set", "sanitize.not_needed=only numpy", "--json", code=0).json
    assert warnings(status) == "The memory check was left out, but the source has native code: gather.c."
    (model.root / "gather.c").unlink()
    settings = (f"program={sys.executable} exp.py 1 f2 0", "until=overflow")
    status = start(model, *settings, "sanitize.not_needed=only numpy | no <b>C</b>", code=0)
    assert not status["warnings"] and "no memory check" in model("verify", code=0).out
    row = next(line for line in Path(status["report"]).read_text().splitlines() if "not taken" in line)
    assert "Stated to have nothing to check: only numpy \\| no " in row and "<b>" not in row


def test_a_reason_does_not_clear_a_finding(model):
    start(model, "until=overflow", code=1)
    model.write("exp.py", EXP)
    settings = ("--set", "sanitize.not_needed=only numpy", "--set", f"program={sys.executable} exp.py 1 f2 0")
    assert "cut short of them: sanitize" in warnings(model("run", *settings, "--json", code=0).json)


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
def test_valgrind_serves_too(model):
    model.write("leak.c", "#include <stdlib.h>\nint main(void) { char *p = malloc(4); p[4] = 1; free(p); }\n")
    program = model.root.parent / "leak"
    subprocess.run(["cc", "-g", "leak.c", "-o", program], cwd=model.root, check=True)
    assert "leak.c" in lead(start(model, "sanitize.tool=valgrind", f"program={program}", code=1))[1]


def test_imported_evidence_is_judged_and_marked(model):
    model("environment", "-o", "../npu.json", code=0)
    assert start(model, "until=sanitize", "imported=environment sanitize", code=4)["next"] == "import-environment"
    model("submit", "import-environment", "../npu.json", code=0)
    model("run", code=4)
    model("submit", "import-sanitize", model.write("../empty.log", "the program printed this\n"), code=0)
    model("run", code=3)
    model("submit", "import-sanitize", model.write("../clean.log", CLEAN), code=0)
    assert "**imported**: `clean.log`" in Path(model("run", "--json", code=0).json["report"]).read_text()


def test_the_ascend_target_gives_the_vendors_command_line(model, tmp_path, monkeypatch):
    """A stand-in records how it was called, and prints nothing, as the real tool does when no kernel is launched."""
    for tool in ("mssanitizer", "msprof"):
        script = f"#!{sys.executable}\nimport json, sys\njson.dump(sys.argv[1:], open('{tmp_path}/called', 'w'))\n"
        model.write(f"../bin/{tool}", script).chmod(0o755)
    settings = ("target=ascend", "program=true --flag", "sanitize.kernel=gather")
    error = start(model, *settings, code=2)["error"]
    assert "mssanitizer is not found" in error and "add sanitize to 'imported'" in error
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    assert start(model, *settings, code=3)["next"] == "sanitize"
    called = json.loads((tmp_path / "called").read_text())
    assert called == ["--tool=memcheck", "--leak-check=yes", "--kernel-name=gather", "--", "true", "--flag"]


def test_a_finding_that_goes_away_by_itself_is_a_warning(model):
    frame = "[mssanitizer] Start memcheck sanitizer on kernel k\n{}[mssanitizer] Sanitizer finished on kernel k. {}\n"
    log = model.write(
        "../log", frame.format("====== ERROR: illegal read of size 8\n", "See all detected errors above.")
    )
    start(model, "until=sanitize", f"sanitize.command=sh {model.write('../check.sh', f'cat {log}')}", code=1)
    log.write_text(frame.format("", "No error detected."))
    assert any("went away" in warning["message"] for warning in model("run", "--json", code=0).json["warnings"])


def test_a_program_that_fails_its_own_check_can_go_on_with_a_warning(model):
    model.git("apply", PATCHES[0])
    model.write("model.py", model.read("model.py") + "raise SystemExit('wrong answer')\n")
    assert "--set sanitize.accept=program-exit" in lead(start(model, "until=sanitize", code=3))[1]
    assert "This was accepted" in warnings(model("run", "--set", "sanitize.accept=program-exit", "--json", code=0).json)


EXP = """\
import sys
import numpy as np
from recorder import Recorder

record = Recorder()
record("exp", np.exp, np.linspace(0, int(sys.argv[1]), 8, dtype="f2").astype(sys.argv[2]))
record.close()
sys.exit(int(sys.argv[3]))
"""


def exp(model, actual, golden="1 f4 0", *settings, code):
    """One operator, given its largest input, its type and the program's exit code, and no compiler."""
    model.write("exp.py", EXP)
    check = model.write("../check.sh", f"cat {model.write('../clean.log', CLEAN)}")
    program, reference = (f"{sys.executable} exp.py {words}" for words in (actual, golden))
    quick = (f"sanitize.command=sh {check}", f"program={program}", f"golden.command={reference}", "until=compare")
    return start(model, *quick, *settings, code=code)


def warnings(status):
    return " ".join(warning["message"] for warning in status["warnings"])


def test_a_program_that_stops_at_its_overflow_is_judged_but_never_cleared(model):
    assert "Torch.exp.0.forward makes +Inf" in lead(exp(model, "20 f2 1", code=1))[1]
    assert "overflow.command" in lead(exp(model, "1 f2 1", code=1))[1]


def test_a_finding_that_until_leaves_behind_stays_in_sight(model):
    assert "'exp' is to be accepted, but fits no" in lead(exp(model, "20 f2 0", "", "overflow.accept=exp", code=1))[1]
    status = model("run", "--set", "until=sanitize", "--json", code=0).json
    assert "cut short of them: overflow" in warnings(status)
    assert "then left out: `overflow`.\n\n" in Path(status["report"]).read_text()
    assert "overflow did not pass" in model("verify", code=0).out


def test_a_program_against_itself_is_doubted(model):
    assert "may be the program itself" in warnings(exp(model, "1 f4 0", code=0))
    status = exp(model, "1 f4 0", "1 f4 0", "compare.tolerances=*=exact", code=0)
    assert not status["warnings"] and "Tolerances were given for '\\*'" in Path(status["report"]).read_text()


def test_a_command_that_writes_nothing_is_named(model):
    step, message = lead(exp(model, "1 f2 0", "", "golden.command=true", code=3))
    assert step == "golden" and "golden.command wrote nothing into $PASSGATE_DUMP" in message
    assert "overflow.command wrote nothing" in lead(model("run", "--set", "program=true", "--json", code=3).json)[1]


def test_capture_says_why_it_recorded_nothing(model):
    step, message = lead(exp(model, "1 f2 0", "", "capture.enabled=true", "program=true", code=3))
    assert step == "overflow" and "No Python process imported torch" in message


def test_wrong_settings_are_found_before_the_first_stage(model):
    error = start(model, "sanitize.accept=program_exit", "compare.tolerances=*=loose", code=2)["error"]
    assert "Did you mean 'program-exit'?" in error and "'loose' is not a tolerance" in error
    words = ("--set", "imported=environment", "--set", "profile.max_slowdown=5")
    assert "5 allows 500%" in model("start", "triage", *words, code=4).text
