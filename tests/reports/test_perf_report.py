import re
import shutil
from unittest import mock

import pytest
from markdown_it import MarkdownIt

from passgate.reports import checklist
from tests.tasks.paper_compiler import UNDERSTANDING, Paper

NOTE = {"Kind": "Precomputed index.", "Problem": "It scans.", "Remedy": "Look it up.", "Lessons": "Count once."}


def headings(report):
    return re.findall(r"(?m)^## (.*)", report)


def kinds(paper, level):
    return [each["kind"] for each in paper("report", "--json").json["facts"]["cautions"] if each["level"] == level]


@pytest.fixture(scope="module")
def _opened(tmp_path_factory):
    return Paper.new(tmp_path_factory.mktemp("opened") / "repo").begin()


@pytest.fixture
def paper(_opened, tmp_path):
    """The edit is open. The Pass takes 500 ms an execution, and may take 100 ms."""
    return _opened.clone(tmp_path / "repo")


@pytest.fixture(scope="module")
def finished(_opened, tmp_path_factory):
    """Two rounds and one wrong edit, with what the checklist was given."""
    paper = _opened.clone(tmp_path_factory.mktemp("finished") / "repo")
    paper.edit({"Kind": "A guess"}, add="int WRONG;\n")
    paper("revert", code=0)
    paper.edit(NOTE, FindUsers=0)
    paper.commit()
    paper.analyse("CopyState")
    with mock.patch.object(checklist, "check", wraps=checklist.check) as check:
        assert paper.edit(add="int TIMER;\n", CopyState=20000).code == 0
    paper.given = check.call_args.args[2]
    return paper


def test_the_headline_is_the_overall_measurement(finished):
    facts, overall = finished.facts, finished.receipts("overall")[-1]["facts"]
    assert headings(finished.report) == checklist.HEADINGS.split(" | ")
    assert (facts["target_met"], facts["accepted_rounds"], facts["gain"]) == (True, [1, 2], overall["gain"])
    assert facts["gain"] == pytest.approx(0.88, abs=0.01)
    assert f"a gain of **{overall['gain']:.1%}**" in finished.report.split("## Basics")[0]
    assert f"a gain of {overall['gain']:.1%}; the target is met." in finished.receipts("report")[-1]["message"]


def test_the_comment_and_the_page_lead_with_the_result(finished, tmp_path):
    lead, _, rest = finished("report", "--comment", "--bundle", "b.zip", code=0).out.partition("<details>")
    gain = f"takes {finished.facts['gain']:.1%} less time"
    assert lead.startswith(f"### `Slow` {gain}") and lead.count("\n") <= 20 and "## Overview" in rest
    for words in (
        "`Slow::FindUsers` took 60% of the Pass",
        "It scans",
        "1 of 1 unit tests",
        "passgate reproduce b.zip",
    ):
        assert words in lead
    finished("page", "-o", tmp_path / "page.html", code=0)
    heading = re.search(r"<h1>(.*?)</h1>", (tmp_path / "page.html").read_text())[1]
    assert gain in heading and "耗时减少" in heading


@pytest.mark.parametrize(
    "words",
    [
        "| Target | 100 ms an execution = 1,000 ops (a function's mean) ÷ 200,000 × 20 s |",
        "### Round 1: Precomputed index\n",
        "> **Problem:** It scans.",
        "| `src/slow.cpp` | `Slow::FindUsers` | 2 | +1 −1 |",
        "@@ -1,5 +1,5 @@ Slow::FindUsers\n",
        "| `Slow::FindUsers` | 60.0% | 600 ms | – | – |",
        "| `Slow::CopyState` | 30.0% | 300 ms | 75.0% | 300 ms |",
        "### Round 2: Less time on allocating and freeing memory",
        "> **Remedy**, from the analysis: Plan of `Slow::CopyState`.",
        "| `Emit` | no timer |",
        "**Round 1** (A guess). The step `tests` stopped it: Tests fail: SlowTest.Works.",
        "Reverted, and kept as `refs/passgate/",
        "> **Round 1:** Count once.",
        "**Round 2.** The workload's output (1 file) is the same as the baseline's. 1 other input agreed",
        "**Not proven:**",
        "The final source was not committed",
        "`heap` was skipped in rounds 1, 2: heap.enabled is off.",
    ],
)
def test_it_tells_what_happened(finished, words):
    assert words in finished.report


def test_notes_are_facts_and_do_not_fail_strict(finished):
    assert {"caught", "one_workload"} <= set(kinds(finished, "note"))
    assert kinds(finished, "warning") == []
    finished("run", "--strict", code=0)


def test_a_warning_of_an_earlier_round_fails_strict(paper):
    unchecked = {"lines": 0, "unreached": [], "unchecked": ["No tracer."]}
    with mock.patch("passgate.tasks.changed_lines.run", return_value=unchecked):
        paper.edit(FindUsers=0)
    paper.analyse("CopyState")
    paper.edit(CopyState=20000)
    assert kinds(paper, "warning") == ["earlier_round"]
    assert "`lines` in round 1: Not every changed line" in paper("run", "--strict", code=1).out


def test_it_names_the_commits_and_a_diff_that_git_can_show(finished):
    assert f"- `{finished.git('rev-parse', 'HEAD')[:12]}` work" in finished.report
    assert "+int WRONG;" in finished.git(*re.search(r"`git (diff \w+ \w+)`", finished.report)[1].split())


def test_its_folder_can_be_moved(finished, tmp_path):
    moved = shutil.copytree(finished.report_file.parent, tmp_path / "elsewhere")
    assert checklist.check(moved / finished.report_file.name, "en", finished.given).sound
    assert str(finished.root) not in finished.report


@pytest.mark.parametrize(
    ("pattern", "forgery", "item"),
    [
        (r"## Lessons", "### Lessons", "missing_sections"),
        (r"(?s)(## Lessons\n).*(## Appendix)", r"\1\2", "missing_sections"),
        (r"### Cautions", "## Cautions", "missing_sections"),
        (r"\Z", "\n## Basics\n\nAgain.\n", "missing_sections"),
        (r"a gain of \*\*8", "a gain of **9", "wrong_figures"),
        (r"Over 4 pairs", "Over 40 pairs", "wrong_figures"),
        (r"(gain are )\d", r"\g<1>1", "wrong_figures"),
        (r"(Longest execution \| \d+) ms", r"\1 us", "wrong_figures"),
        (r"(Peak memory \| )20\.0", r"\g<1>20.1", "wrong_figures"),
        (r"it allows 100 ms", "it allows 101 ms", "wrong_figures"),
        (r"\| Final \| 4 .*\n", "", "wrong_figures"),
        (r"<!-- check: round 2 -->", "", "wrong_figures"),
        (r"Target met", "Target missed", "wrong_figures"),
        (r"\(round-1/change.diff\)", "(round-1/absent.diff)", "missing_pictures"),
        (r"\(passes.csv\)", "(../outside.csv)", "missing_pictures"),
        (r"(?s)!\[Trend[^\n]*(.*)\[trend.svg\]\(trend.svg\)", r"\1", "missing_pictures"),
        (r"`Slow::EmitOps` \| 10.0%", "`Slow::Invented` | 10.0%", "unprofiled_functions"),
        (r"60.0% \| 600 ms", "61.0% | 600 ms", "unprofiled_functions"),
        (r"60.0% \| 600 ms", "60.0% | 610 ms", "unprofiled_functions"),
        (r"600 ms \| – \| –", "600 ms | 1.0% | 4 ms", "unprofiled_functions"),
        (r"<!-- check: shares profile-release-2.*", "", "unprofiled_functions"),
    ],
)
def test_the_checklist_catches_a_doctored_report(finished, tmp_path, pattern, forgery, item):
    (tmp_path / "outside.csv").touch()
    findings = _doctor(finished, tmp_path, pattern, forgery)
    assert [name for name, faults in vars(findings).items() if faults and faults is not True] == [item]
    assert not findings.sound


def _doctor(finished, tmp_path, pattern, forgery):
    report = shutil.copytree(finished.report_file.parent, tmp_path / "copy") / finished.report_file.name
    text, found = re.subn(pattern, forgery, report.read_text(), count=1)
    assert found
    report.write_text(text)
    return checklist.check(report, "en", finished.given)


def test_the_checklist_catches_contributions_that_are_off_by_a_digit(finished, tmp_path):
    def more(found):
        return f"{found[1]}{float(found[2]) + 0.1:.1f}"

    assert not _doctor(finished, tmp_path, r"(\| Round 1: [^|]*\|[^|]*\| )([\d.]+)", more).contributions_add_up


def test_a_report_that_fails_its_checklist_shuts_the_gate(paper):
    with mock.patch("passgate.reports.figures.factor", lambda ratio: "99.0"):
        result = paper.edit(FindUsers=0, CopyState=0)
    assert result.code == 3
    assert "headline: 99.0, where the runs give" in result.text


def test_making_it_again_gives_the_same_bytes(finished, tmp_path):
    paper = finished.clone(tmp_path / "repo")
    paper.write_report_again()
    first, second = paper.receipts("report")
    assert first["files"] == second["files"]


def test_stopping_with_nothing_accepted(paper):
    for add, cost in (("", 900000), ("// SYNTAX\n", 0), ("// only a comment\n", 600000), ("", 600001)):
        paper.edit(add=add, FindUsers=cost)
        paper("revert", code=0)
    paper.edit(FindUsers=600001)
    paper("revert", code=0)
    paper("skip", "iterate", "--reason", "out of | ideas", code=0)
    paper("run", code=0)
    report = paper.report
    assert "**Target missed**. There is no gain to report" in report
    assert r"0 accepted, 5 rejected. The user stopped the run in round 1: out of \| ideas |" in report
    for words in ("candidate is slower", "The step `build-candidate` failed", "byte for byte the", "No gain is proven"):
        assert words in report
    assert "measured before" in report
    assert str(paper.root) not in report
    assert (paper.facts["target_met"], paper.facts["gain"]) == (False, None)


def test_with_no_op_count_and_no_goal_the_first_proven_gain_ends_the_run(tmp_path):
    paper = Paper.new(tmp_path / "repo")
    paper.write("src/slow.cpp", paper.read("src/slow.cpp") + "int UNCOUNTED;\n")
    assert paper.begin().edit(NOTE, FindUsers=400000).code == 0
    assert (paper.facts["target_met"], paper.facts["target_us"], paper.facts["accepted_rounds"]) == (None, None, [1])
    assert "**Gain proven, with no target set**" in paper.report
    assert not re.search(r"(?i)target (is )?(met|missed)|reached the target", paper.report)
    assert paper("run", "--strict").code == 0


def test_stopping_in_round_two_after_a_second_look(paper):
    paper.edit(NOTE, add="int NOISY;\n", FindUsers=0)
    paper("skip", "iterate", "--reason", "enough", code=0)
    paper("run", code=0)
    assert "That is a second look" in paper.report
    assert "Over 8 pairs" in paper.report
    assert "1 accepted, 0 rejected. The user stopped the run in round 2: enough" in paper.report
    assert (paper.facts["target_met"], paper.facts["accepted_rounds"]) == (False, [1])


def test_the_round_limit_with_more_memory_and_changed_tests(paper):
    paper("run", "--set", "rounds=1", code=4)
    paper.write("tests/extra.txt", "more")
    assert paper.edit({"Changed tests": "One more case."}, add="int HUNGRY;\n", FindUsers=0).code == 0
    report = paper.report
    assert "**Target missed**: it allows 100 ms" in report
    assert "The limit of 1 round was reached" in report
    assert "**Warning:** Peak memory rose from 20 MB to 90 MB" in report
    assert "`rounds` was set to `1`" in report
    assert "**This edit changed test files:** `tests/extra.txt`" in report
    assert "> **Changed tests:** One more case." in report
    assert paper.facts["memory_regression"] == "Peak memory rose from 20 MB to 90 MB."


def test_a_restart_and_a_pass_too_quick_to_sample(paper):
    paper.edit(FindUsers=0)
    paper("run", "--restart", code=4)
    paper.hand_in("understand", dict.fromkeys(UNDERSTANDING, "Still slow."))
    paper.analyse("CopyState")
    assert paper.edit(CopyState=100, EmitOps=100).code == 0
    for words in ("was restarted, which set its", "on a base that differs in `src/slow.cpp`", "is no flame graph"):
        assert words in paper.report
    assert "a gain of **99.95" in paper.report


@pytest.mark.parametrize(
    ("goal", "words"),
    [
        ("goal.gain=50%", "**已达标**：要求提升 50%"),
        ("goal.gain=59.9%", "**未达标**：要求提升 59.9%"),
        ("goal.time=0.3s", "**未达标**：要求单次执行不超过 150 ms"),
    ],
)
def test_other_goals_in_chinese_with_no_commit(tmp_path, goal, words):
    paper = Paper.new(tmp_path / "repo", commit=False).begin(goal, "language=zh", "rounds=1")
    assert paper.edit(FindUsers=0).code == 0
    report = paper.report
    assert headings(report) == ["基本信息", "优化概览", "优化详情", "性能数据汇总", "经验总结", "附录"]
    assert words in report
    assert "| HEAD | 尚无提交 | 尚无提交 |" in report
    assert not re.search(r"\b(the|was|and|is)\b", report)
    assert "第 1 轮</text>" in (paper.report_file.parent / "trend.svg").read_text()


def test_users_text_stays_text_and_a_long_diff_is_cut(paper):
    markup = "<img src=x> ![p](absent.png) [l](absent.md) a | b"
    paper.write(f"a {markup}`.md", "x\r## Heading\n````\n## Heading\n" + "line\n" * 300)
    note = {"Kind": markup, "Problem": f"{markup}\n---\n\n```\n## Inside", "Lessons": "x"}
    assert paper.edit(note, FindUsers=0, CopyState=0).code == 0
    html = MarkdownIt("commonmark").enable("table").render(paper.report)
    assert html.count("<h2>") == len(headings(paper.report)) == 6
    assert not re.search(r'<img src=x|"absent', html)
    assert f'<td style="text-align:left"><code>a {markup}`.md'.replace("<img src=x>", "&lt;img src=x&gt;") in html
    assert "more lines are left out here" in paper.report
    assert (paper.report_file.parent / "round-1/change.diff").read_text().count("+line\n") == 300


class TestCopy:
    def finish(self, paper, where="{{ script_dir }}/logs"):
        paper("run", "--set", f"report.copy_to={where}", code=4)
        result = paper.edit(FindUsers=0, CopyState=0)
        assert result.code == 0
        return result

    def folder(self, paper):
        return paper.root / "scripts/logs" / f"passgate-{paper.status()['run']}"

    def test_it_leaves_the_source_alone(self, paper):
        self.finish(paper)
        assert (self.folder(paper) / paper.report_file.name).read_text() == paper.report
        assert (self.folder(paper) / "round-1/before.svg").is_file()
        assert paper.git("status", "--porcelain") == " M src/slow.cpp\n"

    def test_it_replaces_its_own_files_and_not_an_edited_one(self, paper):
        self.finish(paper)
        copy = self.folder(paper) / paper.report_file.name
        paper.commit()
        paper.write_report_again()
        assert "HEAD held exactly the final source" in copy.read_text()
        copy.write_text("my remarks")
        assert "not as passgate wrote it" in paper.write_report_again().text
        assert copy.read_text() == "my remarks"

    def test_somebody_elses_folder_is_left_alone(self, paper):
        self.folder(paper).mkdir(parents=True)
        (self.folder(paper) / "mine.txt").write_text("mine")
        assert "passgate did not make it" in self.finish(paper).text
        assert [path.name for path in self.folder(paper).iterdir()] == ["mine.txt"]

    @pytest.mark.parametrize("where", ["src/slow.cpp/under-a-file", "{{ nonsense }}"])
    def test_a_copy_that_cannot_be_made_is_no_failure(self, paper, where):
        assert "The report was not copied" in self.finish(paper, where).text


def test_a_heap_profile_and_hardware_counters_are_reported(tmp_path):
    heap = {"peak_bytes": 5_000_000, "sites": [{"function": "Slow::CopyState", "bytes": 4_000_000}], "whole": False}
    counters = {"cycles": 2000, "instructions": 1000, "cache-misses": 20}
    with (
        mock.patch.multiple("passgate.tasks.heap", run=lambda context: heap, check=lambda setup: []),
        mock.patch("passgate.analysis.profile.model.Profile.counters", counters),
    ):
        paper = Paper.new(tmp_path / "repo").begin("heap.enabled=true")
        assert paper.edit(FindUsers=0, CopyState=0).code == 0
    assert "heap peaked at 5.0 MB. That is for the part that ran.\n- `Slow::CopyState` 4.0 MB" in paper.report
    assert "Memory bound, by hardware counters (0.50 instructions a cycle, 20.0 cache misses" in paper.report


def test_a_gain_that_does_not_show_again_is_called_unproven(paper):
    paper.edit(FindUsers=0)
    paper.analyse("CopyState")
    paper.edit(CopyState=150000)
    paper("skip", "iterate", "--reason", "enough", code=0)
    with mock.patch("tests.tasks.paper_compiler._costs", lambda *_: {"all": 1_000_000}):
        paper("run", code=0)
    assert "**This gain is not proven.**" in paper.report
    assert "an unproven gain" in paper.receipts("report")[-1]["message"]


def test_hollow_gains_lost_tests_and_altered_tests_are_told(paper):
    for add in ("int SHIRK;\n", "int RENAMED;\n"):
        assert paper.edit(add=add, FindUsers=0).code == 4
        paper("revert", code=0)
    paper.write("tests/run.sh", paper.read("tests/run.sh").replace("(0 ms total)", "(1 ms total)"))
    assert paper.edit(FindUsers=0, CopyState=0).code == 4
    assert paper.edit({"Changed tests": "It takes longer."}).code == 0
    report = paper.report
    assert re.search(r"`measure` stopped it: .*1,?250", report)
    assert "skipped or filtered out: SlowTest.Works." in report
    assert "Existing tests were changed, and no reason is given: tests/run.sh." in report
    assert kinds(paper, "warning") == ["altered_tests"]
    assert "Round 1 altered existing tests" in paper("run", "--strict", code=1).out
    assert "**Existing tests were altered in** `tests/run.sh`.\n\n> **Changed tests:** It takes longer." in report


def test_a_probe_a_coarse_log_and_earlier_runs_are_told(tmp_path):
    paper = Paper.new(tmp_path / "repo")
    source = paper.read("src/slow.cpp") + "int COARSE;\n"
    paper.write("src/slow.cpp", source)
    paper("start", "pass-perf", "--set=timers=true", code=4)
    paper.write("src/slow.cpp", source + "int TIMER;\n")
    paper("submit", "probe", code=0)
    paper("run", code=4)
    paper.hand_in("understand", dict.fromkeys(UNDERSTANDING, "It is slow."))
    paper.analyse("FindUsers")
    with mock.patch("passgate.tasks._perf.earlier_measurements.earlier_runs", return_value=2):
        assert paper.edit(FindUsers=0, CopyState=0, EmitOps=100).code == 0
    report = paper.report
    assert "a gain of **at least 98.0%**, or at least " in report.split("## Basics")[0]
    assert "a gain of at least 98.0%" in paper.receipts("report")[-1]["message"]
    assert "2 other runs measured round 1's builds" in report
    assert kinds(paper, "warning") == ["measured_before"]
    assert "from a probe: a temporary change to `src/slow.cpp` ([probe.diff](round-1/probe.diff))" in report
    assert re.search(r"\| `Emit` \| \d+ ms \| 50.0% \|", report)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (["timings.reader=function", "timings.function=RunOnFunction"], "`RunOnFunction`"),
        (["timings.reader=process"], "the whole process"),
    ],
)
def test_the_report_and_its_comment_say_what_else_was_timed_than_the_pass(tmp_path, settings, said):
    paper = Paper.new(tmp_path / "repo").begin("goal.gain=30%", *settings)
    assert paper.edit(FindUsers=0, CopyState=100000).code == 0
    assert f"| Timed | The times are those of {said}. |" in paper.report
    assert f"The times are those of {said}." in paper.facts["lead"]["points"][0]["text"]


def test_the_form_gives_each_advice_once(paper):
    (form,) = paper.root.glob(".passgate/runs/*/forms/analysis-1.md")
    advice = re.findall(r"(?m)^- `.*?`: (.*)", form.read_text().partition("## Plan")[2])
    assert advice and len(advice) == len(set(advice))
