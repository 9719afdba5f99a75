import shutil
import subprocess

import pytest

from passgate.analysis.timings.read import read_timings

HEADING = f"{'PASS name':>30}    CPU time   WALL time    USR time    SYS time   RSS delta   PGFault delta\n"
SHADER = """#version 450
layout(location = 0) out vec4 colour;
void main() { float x = gl_FragCoord.x; for (int i = 0; i < 4; i++) x += sin(x); colour = vec4(x); }
"""


def row(name, wall):
    return f"{name:>30}{'9.99':>12}{wall:>12}{'8.88':>12}{'0.07':>12}{128:>12}{4:>16}\n"


REPORT = HEADING + row("ccp", "1.15") + row("scalar-replacement=100", "0.00") + row("ccp", "0.29")


@pytest.fixture
def read(tmp_path):
    def run(text, **ending):
        (tmp_path / "log").write_bytes(text.encode())
        return read_timings(tmp_path / "log", "spirv-opt", **ending)

    return run


@pytest.mark.parametrize(
    "text",
    [
        REPORT,
        "\ufeff" + REPORT.replace("\n", "\r\n\r\n"),
        "$ spirv-opt -O\nelapsed 1.25\n" + REPORT.replace("\n", "\n; IR before pass x\n%1 = OpConstant %f 1.50\n"),
        " ".join(REPORT.split(" ")).replace("    ", "\t").rstrip(),
    ],
)
def test_it_reads_the_wall_time_of_every_run_of_a_pass(read, text):
    timings = read(text, clean_exit=True)
    assert [(e.name, e.us) for e in timings.executions] == [
        ("ccp", 1_150_000),
        ("scalar-replacement=100", 0),
        ("ccp", 290_000),
    ]
    assert (timings.complete, timings.functions, timings.resolution_us) == (True, {}, 10_000)


def test_each_heading_begins_a_module(read):
    assert [e.function for e in read(REPORT * 2).executions] == ["module"] * 3 + ["module #2"] * 3


@pytest.mark.parametrize(
    ("text", "ending", "kinds"),
    [
        (REPORT, {}, ["unproven"]),
        (REPORT, {"last_pass": "ccp"}, []),
        (REPORT, {"last_pass": "scalar-replacement=100", "clean_exit": True}, ["cut"]),
        (REPORT + HEADING, {"last_pass": "ccp"}, ["cut"]),
        (REPORT + row("ccp", "12.34")[:52], {"clean_exit": True}, ["cut"]),
        (REPORT + row("ccp", "Failed"), {"clean_exit": True}, ["lost"]),
        (row("ccp", "1.00") + REPORT, {"clean_exit": True}, ["lost"]),
        (REPORT + "error: line 0: ID overflow.\n", {"clean_exit": True}, ["failed"]),
        (HEADING, {"clean_exit": True}, ["empty"]),
        ("", {}, ["empty"]),
    ],
)
def test_what_makes_a_report_whole(read, text, ending, kinds):
    assert [problem.kind for problem in read(text, **ending).problems] == kinds


@pytest.mark.skipif(not (shutil.which("spirv-opt") and shutil.which("glslangValidator")), reason="needs SPIR-V tools")
def test_the_real_program(read, tmp_path):
    (tmp_path / "a.frag").write_text(SHADER)
    subprocess.run(["glslangValidator", "-V", "a.frag", "-o", "a.spv"], cwd=tmp_path, check=True, capture_output=True)
    flags = ["--time-report", "--print-all", "--ccp", "--remove-unused-interface-variables", "--ccp"]
    done = subprocess.run(["spirv-opt", *flags, "a.spv", "-o", "b.spv"], cwd=tmp_path, capture_output=True, text=True)
    timings = read(done.stderr, clean_exit=done.returncode == 0)
    assert timings.complete
    assert [e.name.removesuffix("-pass") for e in timings.executions] == [flag[2:] for flag in flags[2:]]
