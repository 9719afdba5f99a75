"""Files as people paste and type them."""

from passgate.analysis.models.chips import find_chip
from passgate.engine import notes


def test_a_terminals_colours_hide_nothing_in_a_note():
    assert notes.parse("\x1b[1m## Cause\x1b[0m\n\x1b[31m- H1: slow\x1b[0m\n").section(["Cause"]) == "- H1: slow"


def test_a_no_break_space_in_a_group_of_settings_is_named(repo):
    repo.write("passgate.yaml", "work:\n  size:\xa030\n")
    error = repo.start("{params: {work.size: 1}, steps: [{id: a, run: 'true'}]}", code=2).err
    assert "passgate.yaml:2: 'work' must be a mapping of 'key: value' lines. Replace the no-break space" in error


def test_a_size_pasted_from_a_data_sheet(tmp_path):
    (tmp_path / "chips.yaml").write_text("mine: {like: 910B4, l1: 512\xa0KiB}")
    assert find_chip("mine", tmp_path / "chips.yaml").l1 == 512 << 10
