from datetime import timedelta
from itertools import combinations

import pytest

from passgate.analysis.timings.model import Execution, StepTimer
from passgate.analysis.timings.pypto import CompileWatch
from passgate.analysis.timings.read import read_timings
from passgate.errors import InputError
from tests.analysis.timings.logs import NOON, PIPELINE, inserted, log, messages, prefixed, write

TWO = {"f": 1000, "g": 30}
FOREIGN = ("ExpandFunction", "Fold", "Emit")


def kinds(timings):
    return [problem.kind for problem in timings.problems]


def test_an_execution_carries_its_process_thread_and_window(tmp_path):
    log(tmp_path)
    start, end = (NOON + timedelta(milliseconds=ms) for ms in (6, 7))
    assert read_timings(tmp_path).executions[2] == Execution("SplitReshape", "f", 300, 5, 7, start, end)


@pytest.mark.parametrize("program", ["", "my program"])
@pytest.mark.parametrize("version", ["r0.1.0", "r0.1.1", "r0.2.0", "HEAD"])
def test_every_version_as_saved_stdout(tmp_path, version, program):
    lines = prefixed(messages(TWO, version=version, program=program), version=version)
    (tmp_path / "stdout.txt").write_text("a title\n\n" + "".join(lines))
    timings = read_timings(tmp_path)
    assert timings.complete
    assert timings.functions == ({} if version == "r0.1.0" else TWO)
    expected = [(name, function, 100 * n) for function in TWO for n, name in enumerate(PIPELINE, 1)]
    assert [(e.name, e.function, e.us) for e in timings.executions] == expected


def test_an_old_output_folder_with_a_file_per_pass_and_stdout_beside_it(tmp_path):
    lines = prefixed(messages(version="r0.1.1"), version="r0.1.1")
    for index, (start, end) in enumerate([(0, 2), (2, 5), (5, 7), (7, 9), (9, 11)]):
        folder = tmp_path / "output" / "output_20260304_120000_1_5" / f"Pass_{index:02}_{PIPELINE[index]}"
        folder.mkdir(parents=True)
        (folder / f"{PIPELINE[index]}f.log").write_text("".join(lines[start:end]))
    (tmp_path / "stdout.log").write_text("".join(lines))
    write(tmp_path, prefixed(["nothing of Passes"]), dash="-")
    for given in (tmp_path, tmp_path / "output"):
        timings = read_timings(given)
        assert (timings.problems, len(timings.executions), timings.functions) == ([], 5, {"f": 1000})


@pytest.mark.parametrize("newline", [b"\r\n", b"\r"])
def test_bom_other_newlines_and_no_final_one(tmp_path, newline):
    path = log(tmp_path, TWO)
    clean = read_timings(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().rstrip().replace(b"\n", newline))
    assert read_timings(path) == clean


@pytest.mark.parametrize("dash", "_-")
def test_any_one_file_brings_its_siblings_once(tmp_path, dash):
    lines = prefixed(messages())
    files = [write(tmp_path, lines[at : at + 4], number=at, dash=dash) for at in range(0, len(lines), 4)]
    write(tmp_path, prefixed(messages())[:3], pid=55)
    for given in (files[1], files[::-1]):
        timings = read_timings(given)
        assert (timings.complete, len(timings.executions), timings.functions) == (True, 5, {"f": 1000})
        assert timings.files == files


@pytest.mark.parametrize("queue", [True, False])
def test_a_log_cut_anywhere_is_not_complete_and_gives_no_half_number(tmp_path, queue):
    path = log(tmp_path, queue=queue)
    whole = path.read_bytes()
    for size in range(len(whole.rstrip(b". \n"))):
        path.write_bytes(whole[:size])
        timings = read_timings(path)
        assert not timings.complete, whole[:size]
        assert all(e.us == 100 * (PIPELINE.index(e.name) + 1) for e in timings.executions)
        assert timings.functions in ({}, {"f": 1000})


def test_a_torn_line_after_the_compile_does_no_harm(tmp_path):
    write(tmp_path, [*prefixed(messages()), "[INFO ] PYPTO(7):2026-03"])
    assert read_timings(tmp_path).complete


def test_losing_the_first_file_shows_wherever_it_ended(tmp_path):
    lines = prefixed(messages(TWO))
    for at in range(1, len(lines)):
        assert "lost" in kinds(read_timings(write(tmp_path, lines[at:]))), at


def test_losing_a_middle_file_with_a_timing_in_it_shows(tmp_path):
    lines = prefixed(messages(TWO))
    for start, end in combinations(range(2, len(lines)), 2):
        gone = "".join(lines[start:end])
        # A function with no Pass at all looks like one of PyPTO's wrappers. The next test covers that loss.
        if "Runtime" in gone and ("finish" in gone or gone.count(" pass ") < 2 * len(PIPELINE)):
            write(tmp_path, lines[:start])
            write(tmp_path, lines[end:], number=2)
            assert not read_timings(tmp_path).complete, (start, end)


@pytest.mark.parametrize(("seconds", "expected"), [(0, []), (40, ["lost"])])
@pytest.mark.parametrize(("end", "start"), [(7, 7), (1, 12)], ids=["inside one Pass", "a whole function"])
def test_a_lost_file_that_leaves_the_counts_even_shows_as_a_jump_in_time(tmp_path, seconds, expected, end, start):
    lines = messages({"f": 1}) + messages({"g": 1})
    write(tmp_path, [*prefixed(lines[:end]), *prefixed(["x" * 900]) * 12_000])
    write(tmp_path, prefixed(lines[start:], start=NOON + timedelta(seconds=seconds)), number=2)
    assert kinds(read_timings(tmp_path)) == expected


def test_processes_are_judged_apart_and_namesakes_keep_their_sizes(tmp_path):
    log(tmp_path)
    write(tmp_path, prefixed(messages({"f": 20})), pid=6)
    write(tmp_path, prefixed(["Start to parse op_json_file x"]), pid=8)
    timings = read_timings(tmp_path)
    assert (timings.complete, timings.functions) == (True, {"f": 1000, "f #2": 20})
    assert {(e.pid, e.function) for e in timings.executions} == {(5, "f"), (6, "f #2")}

    # One lacks its end and the other its start, so their counts would add up.
    write(tmp_path, prefixed(messages())[:-1])
    write(tmp_path, prefixed(messages())[1:], pid=6)
    assert kinds(read_timings(tmp_path)) == ["cut", "lost"]


def test_a_reused_pid_is_another_process(tmp_path):
    first, second = messages(), ["Start to parse op_json_file x", *messages({"f": 20})]
    write(tmp_path, prefixed(first))
    write(tmp_path, prefixed(second), number=9)
    timings = read_timings(tmp_path)
    assert (timings.complete, timings.functions) == (True, {"f": 1000, "f #2": 20})
    write(tmp_path, prefixed(first[:7]))
    assert kinds(read_timings(tmp_path)) == ["cut"]


def test_threads_may_interleave(tmp_path):
    pairs = zip(prefixed(messages({"f": 10}), tid=1), prefixed(messages({"g": 20}), tid=2), strict=True)
    timings = read_timings(write(tmp_path, [line for pair in pairs for line in pair]))
    assert (timings.complete, timings.functions) == (True, {"f": 10, "g": 20})


def test_without_queue_lines_each_function_must_reach_the_last_pass(tmp_path):
    lines = messages({"PROGRAM_ENTRY": 0}, passes=["LoopUnroll"], queue=False) + messages(TWO, queue=False)
    timings = read_timings(write(tmp_path, prefixed(lines)))
    assert timings.complete
    assert "between two functions" in timings.caveats[0]
    for kept in (2, -2):
        assert kinds(read_timings(write(tmp_path, prefixed(lines[:kept])))) == ["cut"]
    stage = [*lines[:9], "Compile stage terminates after SubgraphToFunction."]
    assert read_timings(write(tmp_path, prefixed(stage))).complete


def test_another_compiler_needs_something_that_shows_its_end(tmp_path):
    assert read_timings(log(tmp_path, passes=FOREIGN)).complete
    path = log(tmp_path, passes=FOREIGN, queue=False)
    assert kinds(read_timings(path)) == ["unproven"]
    assert read_timings(path, clean_exit=True).complete
    assert read_timings(path, last_pass="Emit").complete
    assert kinds(read_timings(path, last_pass="Link")) == ["cut"]

    lines = prefixed(messages(TWO, passes=FOREIGN, queue=False))
    assert read_timings(write(tmp_path, lines)).complete
    assert kinds(read_timings(write(tmp_path, lines[:-2]))) == ["cut"]
    assert kinds(read_timings(write(tmp_path, lines[:-1]), clean_exit=True)) == ["cut"]


def test_a_failed_pass_spoils_every_figure(tmp_path):
    lines = [*messages()[:7], "Run pass <SplitReshape> failed.", "Stashed function idx:0 finish compile. "]
    timings = read_timings(write(tmp_path, prefixed(lines)))
    assert [(p.kind, p.pass_name) for p in timings.problems_for("ExpandFunction")] == [("failed", "SplitReshape")]


def test_a_skipped_pass_spoils_only_its_own(tmp_path):
    lines = inserted(messages(), "<SplitReshape>", "Pass [SplitReshape] is skipped.")
    timings = read_timings(write(tmp_path, prefixed(["x" * 900] * 9 + lines)))
    assert (timings.complete, timings.skipped) == (False, ["SplitReshape"])
    assert [problem.kind for problem in timings.problems_for("SplitReshape")] == ["skipped"]
    assert timings.problems_for("AssignMemoryType") == []


def test_a_pass_that_never_ran_gets_a_near_miss(tmp_path):
    [problem] = read_timings(log(tmp_path)).problems_for("splitreshap")
    assert problem.message == "The Pass 'splitreshap' never ran in this log. Did you mean 'SplitReshape'?"


def test_step_timers(tmp_path):
    lines = inserted(messages(), "<SplitReshape>", "[SplitReshape] Step build index cost 40 us")
    assert read_timings(write(tmp_path, prefixed(lines))).steps == [StepTimer("SplitReshape", "build index", 40)]


def test_logs_with_no_timings_say_what_to_switch_on(tmp_path):
    assert "no log file" in read_timings(tmp_path).problems[0].message
    [problem] = read_timings(write(tmp_path, prefixed(messages(passes=[])))).problems
    assert (problem.kind, "ASCEND_MODULE_LOG_LEVEL" in problem.message) == ("empty", True)
    [problem] = read_timings(write(tmp_path, prefixed([m for m in messages() if "Runtime" not in m]))).problems
    assert (problem.kind, "dump_pass_time_cost" in problem.message) == ("empty", True)


def test_bad_arguments(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_timings(tmp_path / "absent")
    with pytest.raises(InputError, match="Did you mean 'pypto'"):
        read_timings(tmp_path, "pyto")


def test_the_watch_says_yes_only_after_the_last_finish_line(tmp_path):
    watch = CompileWatch(tmp_path / "logs")
    assert not watch.finished()
    lines = prefixed(messages(TWO))
    for number, text in enumerate(["".join(lines[:9]), "".join(lines[9:])]):
        with write(tmp_path / "logs", [], number=number).open("a") as file:
            for at in range(0, len(text), 37):
                assert not watch.finished()
                print(text[at : at + 37], end="", file=file, flush=True)
    assert watch.finished()


def test_the_watch_waits_for_every_process_and_reads_nothing_twice(tmp_path):
    lines = prefixed(messages())
    first = write(tmp_path, lines)
    write(tmp_path, lines[:-1], pid=6)
    write(tmp_path, prefixed(["imported"]), pid=8)
    watch = CompileWatch(tmp_path)
    assert not watch.finished()
    first.write_text("".join(lines).replace("finish", "banish"))
    write(tmp_path, lines, pid=6)
    assert watch.finished()


def test_the_watch_cannot_tell_without_queue_lines(tmp_path):
    log(tmp_path, queue=False)
    assert not CompileWatch(tmp_path).finished()
