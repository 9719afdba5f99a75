import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from passgate import language
from passgate._util.templating import render
from passgate.analysis.sanitizer.read import read_sanitizer
from passgate.analysis.verdicts import plain
from passgate.errors import InputError

FULL = "mssanitizer --leak-check=yes"


def launch(kernel, *reports, checks="memcheck"):
    end = "See all detected errors above" if reports else "No error detected"
    return (
        f"[mssanitizer] Start {checks} sanitizer on kernel {kernel}\n{''.join(reports)}"
        f"[mssanitizer] Sanitizer finished on kernel {kernel}. {end}.\n"
    )


def report(kernel, what="ERROR: illegal write of size 16", serial=5, line=20):
    return (
        f"====== {what}\n======    at 0x4000 on GM in {kernel}\n======    in block aiv(0-3,7) on device 1\n"
        f"======    code in pc current 0x10 (serialNo:{serial})\n"
        f"======    #0 /opt/cann/tikcfw/copy.h:9:1\n======    #1 scale.cpp:{line}:3\n\n"
    )


CLEAN, FAULTY = launch("scale"), launch("scale", report("scale"))


@pytest.fixture
def judge(tmp_path):
    def run(*texts, **options):
        paths = [tmp_path / f"{number}.log" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode())
        return read_sanitizer(paths, **options)

    return run


def test_recorded_logs_get_their_answers(samples):
    answers = json.loads((samples / "ascend/expected.json").read_text())
    answers = {name: answer for name, answer in answers.items() if name.startswith("sanitizer/")}
    assert answers
    for name, answer in answers.items():
        result = read_sanitizer([samples / "ascend" / name])
        verdict = result.verdict
        if len(set(result.checks.values())) > 1:
            verdict = ", ".join(f"{said} for {check}" for check, said in reversed(result.checks.items()))
            assert result.verdict == "inconclusive"
        assert answer == {
            "verdict": verdict,
            "findings": [finding.kind for finding in result.findings],
            "kernels_started": result.kernels_started,
            "kernels_finished": result.kernels_finished,
        }, name


def test_a_finding_has_its_place_and_the_users_frame(judge):
    name = '"void scale<half, 8>(int, int)"'
    lead = judge(launch(name, report(name))).lead
    assert (lead.kind, lead.access, lead.size, lead.address) == ("illegal write", "write", 16, "0x4000")
    assert (lead.kernel, lead.core, lead.site) == (name.strip('"'), "aiv(0-3,7) on device 1", "scale.cpp:20:3")
    assert (lead.legal_range, lead.line) == (None, 2)


def test_findings_go_by_when_they_happened(judge):
    late = (
        "====== ERROR: LeakCheck: detected memory leaks\n\n"
        "======    Direct leak of 8 byte(s)\n======      at 0x10 on GM allocated in a.cpp:1 (serialNo:1)\n"
        "======    Direct leak of 9 byte(s)\n======      at 0x20 on GM allocated in a.cpp:2 (serialNo:2)\n"
        "====== ERROR: illegal free()\n======    at 0x30 on GM\n======    code in a.cpp:3 (serialNo:6)\n"
    )
    first = launch("a", report("a", serial=9), report("a", "ERROR: illegal read of size 2", 4))
    result = judge(first + launch("b", report("b", "ERROR: misaligned access of size 2", 12)) + late)
    kinds = ["illegal read", "illegal free", "illegal write", "misaligned access", "leak", "leak"]
    assert [finding.kind for finding in result.findings] == kinds


def test_repeats_are_counted_and_warnings_do_not_crowd_out_an_error(judge):
    warnings = [report("a", "WARNING: out of bounds of size 4", 1, line) for line in range(1100)]
    result = judge(launch("a", *warnings) + FAULTY * 3)
    assert (result.verdict, result.reports, len(result.findings)) == ("fail", 1103, 50)
    assert (result.findings[-1].kind, result.findings[-1].count) == ("illegal write", 3)


@pytest.mark.parametrize(
    ("kernel", "verdict", "started"),
    [(None, "fail", 2), ("scal", "fail", 1), ("add", "warning", 1), ("x", "inconclusive", 0)],
)
def test_one_kernel(judge, kernel, verdict, started):
    result = judge(launch("add") + FAULTY, kernel=kernel)
    assert (result.verdict, result.kernels_started) == (verdict, started)


@pytest.mark.parametrize(
    ("text", "gap"),
    [
        ("", "no-tool"),
        ("====== 3 passed ======\n====== ERROR: test_a ======\n", "no-tool"),
        ("[mssanitizer] logging to file: a.log\n", "no-kernel"),
        (CLEAN + CLEAN.splitlines()[0], "unfinished"),
        (CLEAN + CLEAN.splitlines()[1], "no-start"),
        (CLEAN + "[mssanitizer] No active sanitizer tool on kernel b.\n" + launch("b").splitlines()[1], "idle"),
        (CLEAN + "[mssanitizer] [warning] 7 records undetected in block 0, please use more\n", "dropped-records"),
        (CLEAN + "[mssanitizer] user program ./a exited by signal(15)\n", "killed"),
        (CLEAN + "[mssanitizer] user program ./a exited abnormally\n", "program-exit"),
        (CLEAN + "[mssanitizer] ERROR: bad\n", "tool-error"),
    ],
)
def test_a_log_that_only_looks_clean(judge, text, gap):
    result = judge(text)
    assert (result.verdict, result.gaps, result.findings) == ("inconclusive", [gap], [])


@pytest.mark.parametrize(
    ("command", "env", "gaps"),
    [
        (f"{FULL} -t memcheck ./a --block-id=1", {}, []),
        ("mssanitizer ./a --leak-check=yes", {}, ["leaks"]),
        (f"cd x&&/opt/bin/{FULL} --log-level error -- ./a", None, ["overlap"]),
        (["sh", "-c", f"{FULL} --block-id=0 ./a"], None, ["one-block"]),
        (f"{FULL} --check-cann-heap=yes ./a", None, ["kernels-skipped"]),
        (f"{FULL} --check-device-heap=no ./a", None, []),
        (f"{FULL} --kernel-name=scale ./a", None, ["other-kernels"]),
        (f"{FULL} python3 a.py", {}, ["memory-pool"]),
        (f"PYTORCH_NO_NPU_MEMORY_CACHING=1 {FULL} python3 a.py", {}, []),
        (f"{FULL} ./a", {"TRITON_ENABLE_SANITIZER": "1"}, ["triton-cache"]),
    ],
)
def test_gaps_that_show_only_in_the_invocation(judge, command, env, gaps):
    result = judge(CLEAN, command=command, env=env)
    assert (result.verdict, result.gaps) == ("inconclusive" if gaps else "pass", gaps)


def test_without_the_command_a_pass_says_what_it_cannot_know(judge):
    assert "--block-id" in " ".join(judge(CLEAN).not_ruled_out)
    assert "--block-id" not in " ".join(judge(CLEAN, command=f"{FULL} ./a").not_ruled_out)


def test_the_programs_failure_is_no_finding_and_can_be_accepted(judge):
    result = judge(CLEAN, "[mssanitizer] user program ./a exited abnormally\n", accept=["program-exit"])
    assert (result.verdict, result.findings, result.checks) == ("warning", [], {"memcheck": "pass"})
    assert result.program_failure == "user program ./a exited abnormally"
    assert judge(CLEAN, exit_code=-9, accept=["program-exit"]).verdict == "inconclusive"
    with pytest.raises(InputError, match="'no-kernel' cannot be accepted"):
        judge("", accept=["no-kernel"])


@pytest.mark.parametrize(
    ("text", "verdict", "kind"),
    [
        (launch("a", report("a", "ERROR: Brand new fault of size 1")), "fail", "brand new fault"),
        (launch("a", "lost\n"), "fail", "errors that this log does not show"),
        (CLEAN + "[mssanitizer] Warning:Register X was not reset to default\n", "warning", "register not reset"),
    ],
)
def test_rare_findings(judge, text, verdict, kind):
    result = judge(text)
    assert (result.verdict, result.lead.kind) == (verdict, kind)


def test_a_log_as_ci_saves_it(judge):
    saved = "\ufeff" + "".join(f"12:00:01 [rank0]: \x1b[31m{line}\x1b[0m \r\n" for line in FAULTY.splitlines())
    assert judge(saved) == judge(FAULTY)


@given(st.integers(0, len(FAULTY)))
def test_no_beginning_of_a_faulty_log_passes(tmp_path_factory, length):
    path = tmp_path_factory.getbasetemp() / "cut.log"
    path.write_text(FAULTY[:length])
    assert read_sanitizer([path]).verdict in ("fail", "inconclusive")


@pytest.mark.parametrize("zh", [False, True])
def test_the_reports_fragment_keeps_names_as_text(judge, zh):
    language.choose("zh" if zh else "en")
    text = render("findings/sanitizer.md.j2", result=plain(judge(launch("<b>|", report("<b>|")))))
    assert "`<b>\\|` `scale.cpp:20:3` | 1 |" in text
    assert "<b>" not in text.replace("`<b>\\|`", "")
    assert ("合法范围" in text) == zh
    assert "--block-id" in render("findings/sanitizer.md.j2", result=plain(judge(CLEAN)))


def test_the_command(project):
    clean, faulty = project.write("clean.log", CLEAN), project.write("logs/faulty.log", FAULTY)
    assert project("sanitizer", clean, "--json", code=0).json["verdict"] == "pass"
    assert "scale.cpp:20:3" in project("sanitizer", clean, faulty.parent, code=1).out
    project("sanitizer", clean, "--command", "mssanitizer ./a", code=3)
    project("sanitizer", clean, "--command", "mssanitizer ./a", "--accept", "leaks", code=0)
    project("sanitizer", clean, "--command", f"{FULL} --kernel-name=scale ./a", "--kernel", "scale", code=0)
    recorded = project.write("environment.json", '{"system.os": "Linux"}')
    project("sanitizer", clean, "--command", f"{FULL} python a.py", "--environment", recorded, code=3)
    assert "absent.log cannot be read" in project("sanitizer", "absent.log", code=2).text
    assert "cannot be split" in project("sanitizer", clean, "--command", "a 'b", code=2).text
