"""Whether what was checked is the model's program."""

import pytest

from passgate.analysis.sanitizer.read import read_sanitizer

VALGRIND = """\
==7== Memcheck, a memory error detector
==7== Command: {}
==7== All heap blocks were freed -- no leaks are possible
==7== ERROR SUMMARY: 0 errors from 0 contexts
"""
MSSANITIZER = """\
[mssanitizer] Start memcheck sanitizer on kernel k
[mssanitizer] Sanitizer finished on kernel k. No error detected.
"""


@pytest.fixture
def judge(tmp_path):
    def judge(log, command, model):
        (tmp_path / "log").write_text(log)
        env = {"PYTORCH_NO_NPU_MEMORY_CACHING": "1", "PASSGATE_PROGRAM": "python infer.py"}
        result = read_sanitizer([tmp_path / "log"], command=command, env=env, model=model)
        doubted = any("is the model's" in line for line in result.not_ruled_out)
        return "other" if result.gaps == ["other-program"] else "unknown" if doubted else result.verdict

    return judge


@pytest.mark.parametrize(
    ("watched", "model", "expected"),
    [
        ("ls", "python infer.py", "other"),
        ("ls infer.py", "python infer.py", "other"),
        ("/bin/ls", "ls", "other"),
        ("ls", "", "other"),
        ("python3 -c pass", "python3 infer.py", "other"),
        ("python3 other.py", "python3 infer.py", "other"),
        ("./unit_test", "./model", "other"),
        ("/opt/venv/bin/python3.11 -u /src/infer.py --small", "python infer.py", "pass"),
        ("python -m net.infer", "env A=1 timeout 5m python -m net.infer", "pass"),
        ("python infer.py", "conda run -n npu python infer.py", "pass"),
        ("build-debug/test 1", "build/test 1000", "pass"),
        ("./model", "", "unknown"),
    ],
)
def test_valgrinds_log_decides(judge, watched, model, expected):
    assert judge(VALGRIND.format(watched), f"valgrind {watched}; {model}", model) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("mssanitizer -t memcheck --leak-check=yes -- python infer.py", "pass"),
        ("sh -ec 'make && mssanitizer --leak-check=yes $PASSGATE_PROGRAM 2>&1'", "pass"),
        ("mssanitizer --leak-check=yes ./sample_add", "other"),
        ("cat clean.log", "other"),
        ("bash check.sh", "unknown"),
        (None, "unknown"),
    ],
)
def test_otherwise_the_command_does(judge, command, expected):
    assert judge(MSSANITIZER, command, "python infer.py") == expected
