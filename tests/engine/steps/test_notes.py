from pathlib import Path

import pytest

from passgate.engine import notes
from tests.engine.flows import CAUSE, EDIT, open_edit


@pytest.mark.parametrize(
    "text",
    [
        "## Cause\nSlow.",
        "# Title\r\n\r\n## CAUSE: ##\r\n\r\nSlow.  \r\n",
        "## 1. **Cause**\n<!-- hint -->\nSlow.\n## Other\nMore.",
        "## 2.1 Cause\nSlow.",
        "##Cause\nSlow.",
        "Cause\n-----\nSlow.",
        "## 一、原因：\nSlow.",
    ],
)
def test_a_heading_as_people_type_it(text):
    assert notes.parse(text).section(["Cause", "原因"]) == "Slow."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "'## Cause' is missing."),
        ("```\n## Cause\nSlow.\n```", "'## Cause' is missing."),
        ("### Cause\nSlow.", "'Cause' must be a second-level heading."),
        ("## Cause\n\n## Other\nSlow.", "'## Cause' has no text of your own."),
        ("## Cause\n<!-- slow -->\nTODO\n...\n待补充\n### Detail", "'## Cause' has no text of your own."),
    ],
)
def test_a_note_that_says_nothing_is_refused(repo, text, message):
    repo.start(EDIT, code=4)
    assert repo.note("cause", text, code=3).reason["message"] == message
    assert repo.taken() == ["build"]


def test_a_forms_own_lines_are_not_the_writers():
    form = "## Hot\n| f | 60% |\n|---|---|\nSay why.\n"
    assert notes.parse("## Hot\n|  f  |  60%  |\n| --- | --- |\nSay why.\n", [form]).section(["Hot"]) == ""
    assert notes.parse(form + "It copies.\n", [form]).section(["Hot"]) == "It copies."


def test_the_form_is_refused_untouched_and_never_written_over(repo):
    repo.start(EDIT, code=4)
    form = Path(repo("next", "--json", code=0).json["form"])
    repo("submit", "cause", code=3)
    form.write_bytes(("\ufeff" + form.read_text() + "循环是平方级的。\n").replace("\n", "\r\n").encode())
    repo("run", code=4)
    repo.follow(repo("next", "--json").json["command"], code=0)
    assert repo.receipts("cause")[0]["facts"]["sections"] == {"Cause": "循环是平方级的。"}


@pytest.mark.parametrize(
    ("content", "message"),
    [("## Cause\n慢".encode("gbk"), "not UTF-8"), (b"x" * (257 << 10), "limit of 256 KiB")],
    ids=["gbk", "huge"],
)
def test_an_unreadable_note_is_named(repo, tmp_path, content, message):
    repo.start(EDIT, code=4)
    (tmp_path / "note.md").write_bytes(content)
    assert message in repo("submit", "cause", tmp_path / "note.md", code=2).err


def test_conditions_see_a_note_without_sections_and_its_warnings_are_kept(repo):
    flow = """
        steps:
          - id: a
            await: note
            expect:
              - {that: "'Fold' is mentioned_in note.text", message: Name the function.}
              - {that: note.text | length > 50, message: Rather short., otherwise: warn}
    """
    repo.start(flow, code=4)
    repo("submit", "a", code=3)
    assert repo.note("a", "Folder is slow.", code=3).reason["message"] == "Name the function."
    assert repo.note("a", "# Title\nFold is slow.").json["warnings"][0]["message"] == "Rather short."


def test_a_note_written_inside_the_repository_is_no_change_in_this_run_or_the_next(repo):
    for cause in ("First.", "Second."):
        repo.start(EDIT, code=4)
        repo("submit", "cause", repo.write("notes/cause.md", "## Cause\n"), code=3)
        repo("submit", "cause", repo.write("notes/cause.md", f"## Cause\n{cause}\n"), code=0)
        repo("submit", "fix", code=3)


def test_a_file_of_the_source_does_not_become_a_note(repo):
    repo.write("README.md", "# Read me\n")
    repo.start(EDIT, code=4)
    reason = repo("submit", "cause", repo.write("README.md", CAUSE), "--json", code=3).reason
    assert reason["files"] == ["README.md"]
    assert "write it in the form" in reason["command"]
    repo.write("README.md", "# Read me\n")
    repo("submit", "cause", repo.write(".passgate/cause.md", CAUSE), code=0)


def test_naming_a_new_file_as_the_edit_ends_does_not_hide_it(repo):
    open_edit(repo)
    repo("submit", "fix", repo.write("table.txt", "1 2 3\n"), code=0)
    assert repo.receipts("fix")[0]["facts"]["files"] == ["table.txt"]


def test_an_edit_keeps_its_patch_and_a_plain_description(repo):
    open_edit(repo)
    repo.write("main.txt", "fixed\n")
    repo.note("fix", "Use an index.")
    assert (repo.evidence("fix") / "note.md").read_text() == "Use an index."
    repo.git("apply", "--reverse", str(repo.evidence("fix") / "change.diff"))
    assert repo.read("main.txt") == "base\n"
