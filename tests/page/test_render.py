import json
import os
import re
from pathlib import Path

import pytest

from passgate._util.resources import shipped
from passgate.engine.flow.loader import load_flow
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.source.workspace import Workspace
from passgate.engine.store.run import Run
from passgate.language import t
from passgate.page import diagram, limits, words
from passgate.page.render import render_page
from tests.page.pages import Page

FIX = """
name: fix
params: {language: {default: en}}
steps:
  - id: build
    run: echo "built $(cat value)"
  - id: cause
    await: note
    sections: [Cause]
  - id: extra
    run: "true"
    optional: true
    when: {that: "false", message: Nobody wants it.}
  - id: edit
    await: edit
  - id: check
    run: |
      echo "{\\"value\\": $(cat value)}" > "$PASSGATE_OUT/facts.json"
    expect:
      - {that: facts.value > 2, message: "Only {{ facts.value }}.", otherwise: reopen}
      - {that: facts.value > 9, message: It could be more., otherwise: warn}
  - id: report
    run: printf '# All is **well**\\n' > "$PASSGATE_OUT/report.md"
    outputs: [report.md]
"""
ONE = "name: one\nsteps:\n  - id: only\n    run: %s\n"


@pytest.fixture
def waiting(project):
    project.write("value", "1")
    project.commit()
    project.start(FIX, code=4)
    return project


@pytest.fixture
def finished(waiting):
    waiting.note("cause", "## Cause\nIt is too small.")
    for value in "23":
        waiting("run")
        waiting.write("value", value)
        waiting("submit", "edit", code=0)
        waiting("run")
    return waiting


def the_run(project):
    return Run.find(Workspace(project.root))


def test_a_finished_run_shows_its_verdict_report_and_every_attempt(finished, page):
    shown = page()
    assert shown.state == "done"
    assert shown.fates == ["done", "done", "replaced", "done", "rejected", "done", "done"]
    verdict = shown.text[: shown.text.index("the edit opens here")]
    assert all(each in verdict for each in ("Finished, with warnings", "It could be more.", "Nobody wants it."))
    assert all(each in shown.text for each in ("Only 2.", "It is too small.", "built 1", "-1", "+3"))
    assert "<h1>All is <strong>well</strong></h1>" in shown.html.partition('id="report"')[2].partition('id="steps"')[0]
    assert {link[1:] for link in shown.values("href") if link != "data:,"} <= set(shown.values("id"))
    assert len(shown.values("id")) == len(set(shown.values("id")))
    assert str(finished.root) not in shown.html
    finished("verify", code=0)


def test_a_slip_in_the_settings_is_no_rejected_attempt(project, page):
    project.write("value", "1")
    slip = "    expect: [{that: params.reader == 'right', message: No timings.}]\n  - id: cause"
    project.start(FIX.replace("  - id: cause", slip).replace("{language:", "{reader: wrong, language:"), code=3)
    assert page().fates == ["refused"]
    project("run", "--set", "reader=right", code=4)
    project.note("cause", "## Cause\nIt is too small.")
    project.write("value", "2")
    project("submit", "edit", code=0)
    project("run", code=4)
    verdict = page().html.partition('id="verdict"')[2].partition("</section>")[0]
    assert re.findall(r'class="chip"[^>]*><code>(\w+)', verdict) == ["check"] and "Rejected edits" in verdict


def test_runs_that_have_not_finished(waiting, page):
    assert page().state == "waiting" and "Waiting for a note." in page().text
    assert "<code>passgate next</code>" in page().html
    waiting.write("value", "5")
    assert page().state == "refused" and "the edit is not open" in page().text
    waiting("run", "--restart", code=4)
    assert "Attempts before it do not count" in page().text and page().fates == ["replaced", "done"]
    waiting("abort", "--reason", "wrong model")
    assert page().state == "aborted" and "wrong model" in page().text


def test_a_failed_step_shows_only_the_end_of_its_log(project, page):
    project.start(ONE % "seq 100001 200000; exit 7", code=1)
    shown = page()
    assert (shown.state, shown.fates) == ("failed", ["failed"])
    assert "199950 199951" in shown.text and "150000" not in shown.text and "Only the end is shown" in shown.text


def test_a_log_is_shown_without_its_colours(project, page):
    project.write("../coloured", "a.c:1: \x1b[01;31m\x1b[Kerror:\x1b[m\x1b[K no x\n")
    project.start(ONE % "cat ../coloured", code=0)
    assert "a.c:1: error: no x" in page().text
    assert project("log", "--step", project.taken()[0]).out == "a.c:1: error: no x\n"


def test_damaged_evidence_is_named_and_not_shown(finished, page):
    (finished.evidence("cause") / "note.md").write_text("## Cause\nForged words.")
    shown = page()
    assert shown.state == "damaged" and "damaged" in shown.fates and "does not vouch" in shown.text
    assert "note.md (changed)" in shown.text and "Forged words" not in shown.text


def test_a_damaged_report_is_not_rendered(finished, page):
    (finished.evidence("report") / "report.md").write_text("# Forged words")
    shown = page()
    assert shown.state == "damaged" and "report" not in shown.values("id") and "Forged words" not in shown.text


def test_damage_to_an_attempt_that_no_longer_counts_is_named_too(finished, page):
    (finished.run_folder / finished.receipts("edit")[0]["dir"] / "change.diff").write_text("+Forged words")
    shown = page()
    assert shown.state == "done" and "change.diff (changed)" in shown.text and "Forged words" not in shown.text


def test_nothing_after_a_damaged_journal_line_is_shown(finished, page):
    journal = finished.run_folder / "journal.jsonl"
    journal.write_text(journal.read_text().replace('"value":2', '"value":8'))
    shown = page()
    assert shown.state == "refused" and "is not as it was written" in shown.text
    assert "<strong>well" not in shown.html


def test_void_and_interrupted_attempts_and_what_gc_took(project, page):
    project.start(ONE % "echo first try; echo x >> moved", code=3)
    run = the_run(project)
    with run.writer():
        (run.new_attempt_folder("only") / "output.log").write_text("half a line")
        run.record("begin", step="only", round=1, dir="steps/002-only", source=None, owner="gone")
        bulk = {"dir": "steps/003-only", "files": {"build/app": "0"}, "bulk": ["build"]}
        run.record("receipt", step="only", round=1, outcome="failed", **bulk)
        run.record("abort", reason="")
    shown = page()
    assert shown.fates == ["void", "interrupted", "failed"]
    assert all(each in shown.text for each in ("first try", "half a line", "nothing vouches", "build/app (missing)"))
    project("gc", code=0)
    shown = page()
    assert shown.text.count("Its files are gone") == 2 and "Gone, deleted by gc: build" in shown.text
    assert "(missing)" not in shown.text


def test_an_attempt_is_running_only_while_its_writer_lives(project, page):
    project.start(ONE % "exit 1", code=1)
    run = the_run(project)
    with run.writer():
        run.new_attempt_folder("only")
        run.record("begin", step="only", round=1, dir="steps/002-only", source=None, owner="gone")
        assert (page().state, page().fates) == ("running", ["failed", "running"])
    assert page().fates == ["failed", "interrupted"]


def test_a_step_that_only_the_first_round_needs_is_not_called_skipped(project, page):
    flow = ONE % "'true'\n    when: {that: round == 1, message: Once is enough.}"
    project.start(flow + "  - {id: again, loop: {back_to: only, until: round == 3, at_most: 5}}\n", code=0)
    shown = page()
    assert shown.fates == ["done"] * 4 and "3 rounds" in shown.text and "Once is enough" not in shown.text


def test_a_bad_finding_that_a_later_gate_judges_does_not_look_green(project, page):
    flow = ONE % """|\n      echo '{"verdict": "fail"}' > "$PASSGATE_OUT/facts.json" """
    flow += "  - {id: clear, run: 'true', require: [{that: steps.only.verdict == 'pass', message: It found one.}]}\n"
    project.start(flow, code=3)
    assert [each for each in page().values("class") if each.startswith("row")] == ["row fail", "row shut"]


def test_a_link_does_not_carry_a_file_from_outside_the_run(project, page):
    secret = project.write("../private.md", "not for reviewers")
    project.start(ONE % f'ln -s {secret} "$PASSGATE_OUT/notes.md"', code=0)
    assert "not for reviewers" not in page().html


def test_the_language_is_the_runs_unless_one_is_asked_for(waiting, page):
    waiting("run", "--set", "language=zh")
    assert page().values("lang")[0] == "zh" and page("--language", "en").values("lang")[0] == "en"


def test_a_run_made_in_english_has_a_chinese_view(finished, page):
    chinese = Page(
        re.sub(r'(?s)<(span|text|div) lang="en".*?</\1>|<(script|style|code)>.*?</\2>', "", page().html)
    ).text
    assert "已完成，有警告" in chinese and "Only 2." in chinese
    for own in ("Nobody wants it", "It could be more", "It is too small", "All is well"):
        chinese = chinese.replace(own, "")
    assert re.findall(r"\b[A-Z][a-z]+ [a-z]{2,}\b.{0,20}", chinese) == []


def test_a_recorded_message_is_in_both_languages_and_its_values_stay_text(project, page):
    project.start(ONE % "'true'", code=0)
    run, message = the_run(project), t("line {}: {}", 3, "<i>x")
    with run.writer():
        run.record("receipt", step="only", round=1, outcome="failed", message=message, facts={"all": [message]})
    html = page().html
    assert '<span lang="en">line 3: &lt;i&gt;x</span><span lang="zh">第 3 行：&lt;i&gt;x</span>' in html
    assert "[&#34;第 3 行：" in html and "<i>x" not in html


def test_the_page_of_2000_journal_lines_is_bounded(project, page):
    project.start(ONE % "'true'", code=0)
    run = the_run(project)
    facts = {f"fact{n}": "长" * 700 for n in range(8)}
    with run.writer(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fdatasync", lambda _: None)
        for number in range(2000):
            run.record("receipt", step="only", round=1, outcome="failed", message=f"try {number}.", facts=facts)
    html = render_page(RunStatus(the_run(project)))
    assert html.count("data-fate=") == limits.ATTEMPTS and "1001 earlier attempts" in html and "Abridged" in html
    assert "fact7" in html[html.index("try 1999.", html.index('id="steps"')) :]
    assert len(html.encode()) < limits.DETAILS_BYTES + (1 << 20)


def test_a_reports_links_lead_to_its_files_on_the_page(project, page):
    for name in ("shown.png", "linked.png", "logs/a.log"):
        project.write(f"out/{name}", f"bytes of {name}")
    project.write("out/report.md", "[1](shown.png) [2](linked.png) [3](logs/a.log#L1) [4](../x.log) ![](shown.png)")
    project.start(ONE % 'cp -r out/* "$PASSGATE_OUT"\n    outputs: [report.md]', code=0)
    shown = page()
    links = re.findall(r'<a href="#([^"]*)">(\d)</a>', shown.html.partition('id="report"')[2])
    assert [text for target, text in links if target in shown.values("id")] == ["1", "2", "3"]
    assert shown.count("img") == 2 and "bytes of logs/a.log" in shown.text and "4 (../x.log)" in shown.text


def test_pictures_cannot_crowd_out_the_report(project, page, monkeypatch):
    monkeypatch.setattr(limits, "FILES_BYTES", 100_000)
    monkeypatch.setattr(limits, "TEXT_ROOM_BYTES", 20_000)
    for number in range(6):
        project.write(f"out/{number}.png", str(number) * 24_000)
    project.write("out/report.md", "".join(f"![]({number}.png)\n" for number in range(6)) + "The end. " * 1500)
    project.start(ONE % 'cp out/* "$PASSGATE_OUT"\n    outputs: [report.md]', code=0)
    shown = page()
    assert shown.count("img") == 2 and "left out for its size" in shown.text and "The end." in shown.text


@pytest.fixture(scope="module")
def built_in():
    return [load_flow(path) for path in shipped("flows").glob("*.yaml")]


def test_what_a_title_quotes_is_set_as_code():
    assert words.prose("Run `a <b>`") == "Run <code>a &lt;b&gt;</code>"


def test_the_picture_of_each_built_in_flow_implies_just_its_needs(built_in):
    def closure(pairs, flow):
        above = {}
        for step in flow.steps:
            above[step.id] = set().union(*({need} | above[need] for need, name in pairs if name == step.id))
        return above

    for flow in built_in:
        lines = diagram.lay_out(flow).lines
        needs = [(need, step.id) for step in flow.steps for need in step.needs]
        assert closure([(line.need, line.step) for line in lines], flow) == closure(needs, flow)
        assert not any("-" in line.path for line in lines), "a line leaves the picture"


class TestWhereItWrites:
    def test_by_default_neither_source_nor_evidence_changes(self, waiting, page):
        before = waiting.status()
        assert page().path.parent == waiting.root / ".passgate" / "pages"
        assert waiting.status() == before and waiting.git("status", "--porcelain") == ""

    def test_it_replaces_only_its_own_pages(self, waiting):
        theirs = waiting.write("../index.html", "<!doctype html>\nmine")
        (link := waiting.root.parent / "link.html").symlink_to(theirs)
        for path in (theirs, link, waiting.root.parent, theirs / "below", waiting.evidence("build") / "page.html"):
            assert " Name " in waiting("page", "-o", path, code=2).err
        assert theirs.read_text() == "<!doctype html>\nmine"
        for _ in range(2):
            result = waiting("page", "-o", "../new/run.html", "--json", code=0)
        assert Page(Path(json.loads(result.out)["page"]).read_text()).state == "waiting" and not result.err

    def test_it_warns_when_the_page_becomes_source(self, waiting):
        assert "change to the source" in waiting("page", "-o", "run.html", code=0).err
