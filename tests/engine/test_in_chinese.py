"""A run reads in either language, and no gate depends on which."""

import re
from pathlib import Path

import pytest

from passgate import language
from passgate.engine.flow import expressions
from passgate.engine.flow.loader import built_in_flows, load_flow
from passgate.engine.flow.names import FactNames
from passgate.engine.reasons import cause_of, with_log
from passgate.language import said, t
from tests.engine.flows import PAUSED_CHAIN, open_edit

FORM = """
steps:
  - {id: why, await: note, form: precision-fix, sections: [[Cause, 原因], [Remedy, 方案]]}
  - {id: plain, await: note, title: Write the report, sections: [[Cause, 原因]]}
"""


def test_any_flow_takes_its_language_from_the_settings_file(repo):
    repo.write("passgate.yaml", "language: zh\n")
    assert repo.start(PAUSED_CHAIN, "--json", code=4).reason["message"] == "等待提交说明。"


def test_a_run_sets_the_language_only_for_commands_about_it(repo, monkeypatch):
    repo.start(PAUSED_CHAIN, "--set", "language=zh", code=4)
    assert repo.status()["reasons"][0]["message"] == "等待提交说明。"
    repo.start(PAUSED_CHAIN, code=4)
    assert repo.status()["reasons"][0]["message"] == "Waiting for a note."
    repo("runs", code=0)
    assert language.current() == "en"
    monkeypatch.setenv(language.VARIABLE, "en")
    assert repo("status", "1", "--json").reason["message"] == "Waiting for a note."


def test_a_flow_may_have_a_setting_of_its_own_called_language(repo):
    flow = "params: {language: c}\nsteps:\n  - {id: one, run: echo $PASSGATE_LANGUAGE}\n  - {id: sign, await: note}\n"
    repo.start(flow, code=4)
    repo("run", "--set", "language=rust", code=4)
    assert (repo.evidence("one") / "output.log").read_text() == "rust\n"


@pytest.mark.parametrize("by_variable", [False, True])
def test_another_language_takes_no_step_again_and_loses_no_rejection(repo, monkeypatch, by_variable):
    open_edit(repo)
    repo.write("main.txt", "wrong\n")
    repo("submit", "fix", code=0)
    repo("run", code=4)
    taken = repo.taken()
    for name, words in (("zh", "以退出码 1 结束"), ("en", "exited with code 1")):
        if by_variable:
            monkeypatch.setenv(language.VARIABLE, name)
        options = [] if by_variable else ["--set", f"language={name}"]
        assert words in repo("run", "--json", *options, code=4).reason["message"]
        assert repo.taken()[: len(taken)] == taken and repo.states()["cause"] == "done"
        repo("submit", "fix", code=0)
        repo("run", code=4)
        assert repo.receipts("check")[-1]["repeats"]
    assert [repo.taken().count(step) for step in ("build", "cause")] == [1, 1]


@pytest.mark.parametrize(("given", "read"), [("zh", "en"), ("en", "zh")])
def test_a_form_is_accepted_in_the_other_language_and_its_prompts_are_not_the_writers(repo, monkeypatch, given, read):
    monkeypatch.setenv(language.VARIABLE, given)
    repo.start(FORM, code=4)
    repo("next")
    form = (repo.run_folder / "forms" / "why-1.md").read_text()
    assert ("## 原因" in form) == (given == "zh")
    monkeypatch.setenv(language.VARIABLE, read)
    refused = repo.note("why", form, code=3).reason["message"]
    assert ("“## 原因”下没有你自己写的内容。" if read == "zh" else "'## Cause' has no text of your own.") in refused
    repo.note("why", re.sub("<!--.*-->", "The scale was applied twice.", form))
    assert list(repo.receipts("why")[0]["facts"]["sections"]) == ["Cause", "Remedy"]


def test_a_flows_message_and_its_facts_are_said_in_either_language():
    names = {"facts": FactNames({"failed": [t("It has not run."), "A.b"], "one": t("It has not run.")})}
    message = expressions.message("These tests fail before any edit: {{ facts.failed | some }}.", names)
    assert message == "These tests fail before any edit: It has not run., A.b."
    assert said(message, "zh") == "这些测试在修改之前就已失败：尚未运行。、A.b。"
    own = expressions.message("Mine: {{ facts.one }} {{ facts.failed | join(' ') }}", names)
    assert said(own, "zh") == "Mine: 尚未运行。尚未运行。A.b"


def test_a_condition_sees_the_english_of_a_fact():
    with language.speaking("zh"):
        names = {"facts": FactNames({"all": [t("It has not run.")]})}
        assert expressions.evaluate("'It has not run.' in facts.all and facts.all[0].startswith('It')", names)


@pytest.mark.parametrize("name", built_in_flows())
def test_the_chinese_of_each_built_in_message_uses_the_same_names(name):
    for step in load_flow(built_in_flows()[name]).steps:
        for condition in filter(None, [step.when, *step.require, *step.expect]):
            for text in (condition.message, condition.why, condition.fix):
                chinese = said(language.translated(text), "zh")
                assert sorted(expressions.references(chinese)) == sorted(expressions.references(text))


def test_the_cause_of_a_failure_leaves_out_its_log_in_both_languages():
    cause = cause_of(with_log(t("It has not run."), Path("a.log"), "last\nlines"))
    assert (cause, said(cause, "zh")) == ("It has not run.", "尚未运行。")
    with language.speaking("zh"):
        assert cause_of("The command exited with code 1. The end of a.log:\n  | x") == "The command exited with code 1."
