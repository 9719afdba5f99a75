import copy
import json
import pickle

import pytest

from passgate import language
from passgate.engine.store.journal import Journal
from passgate.errors import InputError
from passgate.language import listed, said, sentences, speaking, t, translated
from passgate.masking import mask


@pytest.fixture
def words(monkeypatch):
    known = {"{} is not in {}.": "{1} 中没有 {0}。", "{:# test|# tests} failed.": "{:,} 个测试失败。", "pass": "通过"}
    monkeypatch.setattr(language, "catalogue", lambda: known)


def test_a_message_follows_the_language_with_its_values_in_any_order(words):
    assert t("{} is not in {}.", "{a}", "b") == "{a} is not in b."
    with speaking("zh"):
        assert t("{} is not in {}.", "{a}", "b") == "b 中没有 {a}。"
        assert translated("My own {title}") == "My own {title}"


@pytest.mark.parametrize(
    ("count", "text"), [(0, "0 tests failed."), (1, "1 test failed."), (1200, "1,200 tests failed.")]
)
def test_plurals(words, count, text):
    assert t("{:# test|# tests} failed.", count) == text


def test_a_message_that_is_made_of_others_can_be_said_in_either_language(words):
    inner = InputError(t("{:# test|# tests} failed.", 2))
    whole = sentences([t("{} is not in {}.", listed("ab"), inner), "", str(inner)])
    assert whole == "a, b is not in 2 tests failed.. 2 tests failed."
    assert said(copy.deepcopy("> " + whole + "!"), "zh") == "> 2 个测试失败。中没有 a、b。2 个测试失败。!"
    assert pickle.loads(pickle.dumps(whole)) == whole


@pytest.mark.parametrize("made_in", language.LANGUAGES)
def test_a_journal_reads_in_the_language_of_its_reader(words, tmp_path, made_in):
    with speaking(made_in):
        facts = {"verdict": "pass", "shown": [t("pass")]}
        Journal(tmp_path / "j").append("start", format=1, message=t("{} is not in {}.", "a", "b"), facts=facts)
    for reader, message, shown in (("en", "a is not in b.", "pass"), ("zh", "b 中没有 a。", "通过")):
        with speaking(reader):
            entry = Journal(tmp_path / "j").entries[0]
        assert (entry["message"], entry["facts"]) == (message, {"verdict": "pass", "shown": [shown]})


def test_a_translation_holds_no_secret(words, tmp_path):
    mask.learn({"password": "correct-horse-battery"})
    Journal(tmp_path / "j").append("start", format=1, message=t("{} is not in {}.", "correct-horse-battery", "b"))
    written = (tmp_path / "j").read_text()
    assert "correct-horse" not in written
    assert "中没有" in json.loads(written)["translations"]["texts"][0][1]


@pytest.mark.parametrize(
    ("file", "setting", "variable", "chosen"),
    [
        ("language: en  # or zh\n", None, "", "en"),
        ("\ufefflanguage: zh\r\n", None, "", "zh"),
        ("pass: A\nlanguage: 'ZH'\n", None, "", "zh"),
        ("twins:\n  language: zh\n", None, "", "en"),
        ("language: zh\n", "en", "", "en"),
        ("language: en\n", "en", "zh_CN.UTF-8", "zh"),
        ("language: zh\n", "zh", "en", "en"),
    ],
)
def test_the_variable_comes_before_the_run_and_the_run_before_the_file(
    tmp_path, monkeypatch, file, setting, variable, chosen
):
    (tmp_path / "passgate.yaml").write_text(file)
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    monkeypatch.setenv(language.VARIABLE, variable)
    assert language.choose(setting) == chosen
