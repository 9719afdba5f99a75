"""The comparison with the baseline, on a compiler that is a shell script: it doubles each number of its input."""

import subprocess

import pytest
import yaml

from passgate import language
from passgate._util.resources import shipped

COMPILER = """\
echo "Double took 5 ms"
exec > "${2:-/dev/stdout}"
echo "made by $$ from $1"
while read -r word number; do
    [ "$word" = put ] || exit 1
    echo $((number * 2))
done < "$1"
"""
LOOP = "    echo $((number * 2))"
STEPS = ("build-release", "baseline", "corpus-baseline", "edit", "build-candidate", "same-output", "corpus")


def flow():
    """The built-in steps, less those that need a native compiler."""
    steps = [
        step for step in yaml.safe_load(shipped("flows", "pass-perf.yaml").read_text())["steps"] if step["id"] in STEPS
    ]
    for step in sorted(steps, key=lambda step: STEPS.index(step["id"])):
        step.pop("needs", None)
        step.get("with", {}).pop("debug", None)
        if step["id"] == "baseline":
            step["expect"] = [each for each in step["expect"] if "goal" not in each["that"]]
    text = yaml.safe_dump(
        {"uses": ["workload", "optimising"], "steps": sorted(steps, key=lambda s: STEPS.index(s["id"]))}
    )
    return text.replace("build-base", "build-release").replace("build_base", "build_release")


@pytest.fixture
def start(project):
    def begin(code=4, compiler=COMPILER, printing=False, **more):
        project.write("double.sh", compiler)
        project.write("input.txt", "put 1\nput 2\n")
        project.write("tests/long.txt", "put 3\nput 4\nput 70\nput 5\n")
        project.write("tests/invalid.txt", "take 1\n")
        command = ["sh", "{{ install_dir }}/double.sh", "{{ script }}", *["{{ output }}/program"] * (not printing)]
        settings = {
            "pass": "Double",
            "build": {"command": 'cp double.sh "$PASSGATE_INSTALL_DIR"'},
            "tests": {"command": "true"},
            "workload": {"command": command, "script": "input.txt"},
            "timings": {"reader": "regex", "pattern": r"(?P<name>\S+) took (?P<time>\S+) ms", "unit": "ms"},
            "corpus": {"files": ["tests/*.txt"], "mutations": 0},
        }
        project.write("passgate.yaml", yaml.safe_dump(settings | more))
        return project.start(flow(), code=code)

    return begin


def judge(project, new, code, note=None, compiler=COMPILER):
    project.write("double.sh", compiler.replace(LOOP, new))
    project.note("edit", note) if note else project("submit", "edit", code=0)
    return project("run", "--json", code=code).json


def facts(project, step):
    return project.receipts(step)[-1]["facts"]


def test_a_right_edit_agrees_though_the_baseline_varies(project, start):
    start(corpus={"files": ["tests/*.txt"], "mutations": 5, "generate": 'echo "put $PASSGATE_SEED"'})
    assert judge(project, "echo $((number + number))", 0)["warnings"] == []
    assert facts(project, "same-output")["left_out"] == ["program: made by * from <source>/input.txt"]
    corpus = facts(project, "corpus")
    assert (corpus["files"], corpus["generated"] + corpus["mutations"]) == (2, 5) and corpus["generated"]


def test_the_standard_output_is_compared_where_no_file_is_written(project, start):
    compiler = COMPILER.replace('exec > "${2:-/dev/stdout}"', "echo noise $$ >&2")
    start(compiler=compiler, printing=True)
    (reason,) = judge(project, "echo $((number * 3))", 4, compiler=compiler)["reasons"]
    assert reason["step"] == "same-output" and "of stdout is '3', where the baseline has '2'" in reason["message"]


def test_with_nothing_to_compare_the_run_is_refused_before_any_edit(project, start):
    refusal = start(3, compiler='echo "Double took 5 ms"', printing=True, corpus={})
    assert 'output: {unchecked: "WHY"}' in refusal.out
    project("run", "--set", "output.unchecked=It only analyses.", code=4)
    (warning,) = judge(project, "", 0, compiler='echo "Double took 4 ms"')["warnings"]
    assert warning["message"] == "The compiler's output was not compared. It only analyses."


def test_a_command_that_drops_its_result_is_refused_before_any_build(project, start):
    workload = {"command": 'sh "$PASSGATE_INSTALL_DIR/double.sh" "$PASSGATE_SCRIPT" > /dev/null', "script": "input.txt"}
    refusal = start(2, workload=workload).text
    assert "`> /dev/null`" in refusal and 'output: {unchecked: "WHY"}' in refusal
    assert not (project.root / ".passgate/work").exists()


def test_a_printed_result_is_still_compared_after_that_refusals_way_on(project, start):
    compiler = COMPILER.replace('exec > "${2:-/dev/stdout}"', "")
    workload = {"command": ["sh", "{{ install_dir }}/double.sh", "{{ script }}", "-o", "a.out"], "script": "input.txt"}
    assert "`-o a.out`" in start(2, compiler, workload=workload).text
    start(4, compiler, workload=workload, output={"unchecked": "It prints its result."})
    assert judge(project, "echo $((number * 3))", 4, compiler=compiler)["reasons"][0]["step"] == "same-output"


def test_a_difference_is_told_and_repeated_in_chinese(project, start, monkeypatch):
    start()
    project.write("double.sh", COMPILER.replace(LOOP, f"[ $number != 70 ] || exit 3\n{LOOP}"))
    project("submit", "edit", code=0)
    monkeypatch.setenv("PASSGATE_LANGUAGE", "zh")
    with language.speaking("zh"):
        (reason,) = project("run", "--json", code=4).json["reasons"]
    assert "候选版本以退出码 3 结束，而基线以退出码 0 结束。" in reason["message"]
    script = project.evidence("corpus") / "difference/repeat.sh"
    assert "候选版本的退出码为 3。" in subprocess.check_output(["sh", script], text=True)
    assert facts(project, "corpus")["terms"] == facts(project, "corpus-baseline")["terms"]


def test_a_difference_is_shrunk_can_be_repeated_and_goes_first_next_time(project, start):
    start()
    (reason,) = judge(project, "echo $((number * 2 % 128))", 4)["reasons"]
    folder = project.evidence("corpus") / "difference"
    assert "on tests/long.txt" in reason["message"] and (folder / "long.txt").read_text() == "put 70\n"
    shown = subprocess.run(
        reason["message"].partition("repeat it: ")[2], shell=True, cwd=project.root, capture_output=True
    )
    assert b"< 140\n" in shown.stdout and b"> 12\n" in shown.stdout

    (project.root / "tests/long.txt").unlink()
    assert (
        "an input that has caught an earlier"
        in judge(project, "echo $((number * 2 % 127))", 4)["reasons"][0]["message"]
    )


def test_an_input_that_the_edit_deletes_still_counts(project, start):
    start()
    (project.root / "tests/long.txt").unlink()
    assert "as it was on the base" in judge(project, "echo $((number * 2 % 128))", 4)["reasons"][0]["message"]


def test_a_mutation_finds_what_no_file_shows(project, start):
    start(corpus={"mutations": 100})
    assert "a mutation of the workload" in judge(project, "echo $((number * 2 % 5))", 4)["reasons"][0]["message"]


@pytest.mark.parametrize(("fault", "kind"), [("kill -SEGV $$", "crash"), ("exit 3", "exit"), ("sleep 60", "hang")])
def test_a_crash_or_hang_of_the_candidate_alone(project, start, monkeypatch, fault, kind):
    monkeypatch.setattr("passgate.tasks._perf.oracles._LEAST_PATIENCE_SECONDS", 0.3)
    monkeypatch.setattr("passgate.tasks._perf.witnesses._SHRINK_SECONDS", 0)
    start()
    judge(project, f"[ $number != 70 ] || {fault}\n{LOOP}", 4, note="## Changed output\nNo excuse for this.")
    assert facts(project, "corpus")["difference"]["kind"] == kind


def test_an_invalid_file_must_still_be_refused(project, start):
    start()
    lenient = COMPILER.replace("|| exit 1", "|| true")
    assert (
        "exits with 0, where the baseline exits with 1"
        in judge(project, LOOP, 4, compiler=lenient)["reasons"][0]["message"]
    )


def test_wrong_output_stays_rejected_though_it_shows_only_sometimes(project, start, tmp_path):
    start()
    racy = f"[ ! -e {tmp_path}/race ] || number=0\n{LOOP}"
    race = project.write("../race", "")
    judge(project, racy, 4)
    race.unlink()
    project.write("tools/unrelated.py", "")
    assert "that result stands" in judge(project, racy, 4)["reasons"][0]["why"]
    project("run", "--retry", "Bad luck.", code=3)


def test_a_stated_reason_lets_the_output_change_and_warns(project, start):
    start()
    judge(project, "echo $((number * 2)).0", 4)
    status = judge(project, "echo $((number * 2)).0", 0, note="## 输出变化\nNumbers get a point.")
    assert "on purpose: Numbers get a point." in status["warnings"][0]["message"]


def test_a_judge_decides_what_is_equivalent(project, start):
    judging = 'for side in "$PASSGATE_BASELINE_OUTPUT" "$PASSGATE_CANDIDATE_OUTPUT"; do'
    judging += ' tail -n +2 "$side/program" | cut -d. -f1 | cksum; done | uniq | wc -l | grep -x 1'
    start(output={"judge": judging})
    judge(project, "echo $((number * 3)).0", 4)
    assert judge(project, "echo $((number * 2)).0", 0)["warnings"] == []


def test_the_baseline_compiles_each_input_once(project, start, tmp_path):
    counting = COMPILER.replace("exec", f'case "$1" in *long.txt) echo "$0" >> {tmp_path}/runs; esac\nexec', 1)
    counting = counting.replace("by $$ ", "")
    start(compiler=counting)
    judge(project, "echo $((number + number))", 0, compiler=counting)
    assert ["candidate" in line for line in project.read("../runs").splitlines()] == [False, True]


def test_a_slow_corpus_keeps_to_its_budget(project, start):
    for number in range(40):
        project.write(f"tests/{number}.txt", f"put {number}\n")
    start(compiler=(slow := f"sleep 0.05\n{COMPILER}"), corpus={"files": ["tests/*.txt"], "budget": "500ms"})
    judge(project, "echo $((number + number))", 0, compiler=slow)
    assert facts(project, "corpus")["out_of_time"] and facts(project, "corpus")["not_run"] >= 30


def test_a_corpus_that_cannot_be_compiled_is_refused_before_the_edit(start):
    assert "gives no output for any input" in start(3, corpus={"files": ["tests/invalid.txt"]}).out


def test_any_text_under_changed_output_is_a_warning(project, start):
    start()
    status = judge(project, "echo $((number + number))", 0, note="## Changed output\nNone.")
    assert "lets the compiler's output change" in status["warnings"][0]["message"]


@pytest.mark.parametrize("writes", ["echo Done.", 'printf "\\0$$" > "$2"; touch "$2.done"'])
def test_a_remainder_that_is_no_result_does_not_count(start, writes):
    refusal = start(3, compiler=f'echo "Double took 5 ms"; {writes}', printing="Done" in writes, corpus={})
    assert "Unit tests alone" in refusal.out


def test_a_difference_outlasts_an_interruption(project, start, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    start()
    racy = f"[ ! -e {tmp_path}/race ] || number=0\n{LOOP}"
    race = project.write("../race", "")
    project.write("double.sh", COMPILER.replace(LOOP, racy))
    project("submit", "edit", code=0)
    with monkeypatch.context() as patch:
        patch.setattr("passgate.tasks._perf.witnesses._smallest", interrupt)
        project("run", code=130)
    race.unlink()
    assert "differs from the baseline" in project("run", code=4).out


def test_an_output_that_holds_the_length_of_a_path(project, start):
    compiler = COMPILER.replace('"made by $$ from $1"', '"${#0} ${#2}"')
    start(compiler=compiler, corpus={"mutations": 0})
    assert judge(project, "echo $((number + number))", 0, compiler=compiler)["warnings"] == []


def test_a_clock_that_ticks_just_after_the_candidates_run(project, start, tmp_path):
    compiler = COMPILER.replace("by $$ from $1", f"at $(cat {tmp_path}/clock)")
    project.write("../clock", "12:07")
    start(compiler=compiler, corpus={"mutations": 0})
    project.write("../clock", "13:07")
    judge(project, f"echo 13:08 > {tmp_path}/clock\n{LOOP}", 0, compiler=compiler)


def test_no_part_of_a_secret_is_quoted(project, start, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "planted-4f9a1c07d2b8e365b71e08c3")
    compiler = COMPILER.replace(LOOP, f'echo "$((number * 2)) {"x" * 80} $SERVICE_TOKEN"')
    start(compiler=compiler)
    judge(project, LOOP, 4, compiler=compiler.replace("* 2", "* 3"))
    assert not [path for path in project.run_folder.rglob("*") if path.is_file() and b"planted-" in path.read_bytes()]
