import re
from pathlib import Path

import pytest

from tests.support import references

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])


def prose(page):
    return re.sub(r"(?ms)^(```+).*?^\1", "", page.read_text())


def links(page):
    found = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    parts = [link.partition("#") for link in found if not re.match("[a-z]+:", link)]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("name", references.PAGES)
def test_a_generated_reference_is_up_to_date(name):
    assert (references.FOLDER / name).read_text() == references.PAGES[name](), "Run scripts/references"


def test_every_link_leads_somewhere():
    broken = [
        (page.name, str(target), anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "README.md"
    pages = {page for page in PAGES if page.is_relative_to(index.parent) and "spirv-tools" not in page.parent.parts}
    assert pages - {target for target, _ in links(index)} == {index}
