import csv
from xml.etree import ElementTree

import numpy as np
import pytest

X = np.linspace(-1, 1, 24, dtype="f4").reshape(4, 6)


@pytest.fixture
def folders(project):
    for side in ("golden", "actual"):
        (project.root / side).mkdir()
        for name in ("input", "layer2", "layer10", "=<b>"):
            np.save(project.root / side / f"{name}.npy", X)
    return project.root / "golden", project.root / "actual"


def test_folders_are_compared_in_numeric_order(project, folders):
    project("compare", *folders, code=0)
    for name in ("layer2", "layer10"):
        np.save(folders[1] / f"{name}.npy", X * 1.01)
    assert project("compare", *folders, "--json", code=1).json["first"] == "layer2"
    assert "worst positions" in project("compare", *folders, code=1).out
    project("compare", *folders, "--tolerance", "layer*=0.02", code=0)


def test_what_is_missing_or_extra(project, folders):
    (folders[0] / "layer2.npy").unlink()
    project("compare", *folders, code=0)
    project("compare", *folders, "--strict", code=1)
    assert "lacks layer2" in project("compare", *reversed(folders), code=3).out


def test_differing_inputs_are_refused(project, folders):
    np.save(folders[1] / "input.npy", X + 1)
    assert "inputs differ" in project("compare", *folders, "--tolerance", "*=9", code=3).out


def test_raw_files(project):
    X.tofile(project.root / "a.bin")
    np.save(project.root / "g.npy", X)
    project("compare", "g.npy", "a.bin", code=2)
    project("compare", "g.npy", "a.bin", "--dtype", "fp32", "--shape", "4x6", code=0)


def test_names_stay_text_in_the_plot_and_the_table(project, folders):
    np.save(folders[1] / "=<b>.npy", X * np.nan)
    project("compare", *folders, "--plot", "e.svg", "--csv", "e.csv", code=1)
    assert "=<b>" in "".join(ElementTree.fromstring(project.read("e.svg")).itertext())
    rows = {row["name"]: row for row in csv.DictReader(project.read("e.csv").splitlines())}
    assert (rows["'=<b>"]["status"], rows["'=<b>"]["compared"], rows["layer2"]["compared"]) == ("mismatch", "0", "24")


@pytest.mark.parametrize(
    "options",
    [("--tolerance", "0.1"), ("--shape", "2,-1"), ("--csv", "golden/input.npy"), ("--csv", "golden/input.npy/e.csv")],
)
def test_bad_options(project, folders, options):
    assert options[1] in project("compare", *folders, *options, code=2).err
