"""The command line and the operations, in Chinese."""

import re
import unicodedata

import pytest

from passgate.cli.main import main
from tests.engine.flows import CAUSE, EDIT


@pytest.fixture
def chinese(monkeypatch):
    monkeypatch.setenv("PASSGATE_LANGUAGE", "zh")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("stauts", "没有 'stauts' 这个命令。"),
        ("skip", "缺少必需的参数：--reason\n参见：passgate skip --help"),
        ("status --jsn", "无法识别的参数：--jsn"),
        ("run --step", "参数 --step：需要一个值"),
        ("remote wait --run", "参数 --run：需要一个值"),
        ("mcp --dir absent", "absent：没有该文件或目录。"),
    ],
)
def test_a_mistyped_command(project, chinese, words, expected):
    assert expected in project(*words.split(), code=2).err


def test_help(project, chinese, capsys):
    listed = project("--help", code=0).out
    with pytest.raises(SystemExit):
        main(["submit", "--help"])
    for text in (listed, capsys.readouterr().out):
        assert text.startswith("用法： passgate ")
        assert not re.search(r"[a-z]+ [a-z]+", text.partition("\n\n")[2])


def test_an_unknown_language_is_refused_in_both(project, monkeypatch):
    monkeypatch.setenv("PASSGATE_LANGUAGE", "cn")
    assert re.search("Set it to en for English.*\n.*中文请设为 zh", project("runs", code=2).err)


def test_a_runs_language_holds_from_its_first_line_and_leaves_json_states_alone(project):
    project.write("main.txt", "base\n")
    assert project.start(EDIT, "--set", "language=zh", code=4).err.startswith("已启动运行 ")
    assert project.states()["cause"] == "waiting"
    assert "已接受 'cause'。" in project("submit", "cause", project.write("../note.md", CAUSE), code=0).out
    rows = re.findall(r"(?m)^(  [^\x00-\x7f]+ +)\w", project("status").out)
    assert {row.strip() for row in rows} == {"已完成", "等待中", "待执行"}


def test_the_journal_reads_in_either_language_with_its_columns_in_line(project, monkeypatch):
    project.start("steps: [{id: a, run: 'true'}, {id: b, run: 'false'}]", code=1)
    english = project.receipts("b")[0]["message"]
    monkeypatch.setenv("PASSGATE_LANGUAGE", "zh")
    message = project.receipts("b")[0]["message"]
    assert message != english and message.partition("\n")[0] in project("log").out

    def column(line, word):
        return sum(1 + (unicodedata.east_asian_width(char) == "W") for char in line[: line.index(word)])

    heading, row = project("runs").out.splitlines()
    assert column(heading, "下一步") == column(row + "$", "b$")
