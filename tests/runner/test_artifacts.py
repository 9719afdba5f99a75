import json

import pytest

from passgate.language import speaking
from passgate.runner._artifacts import of_report


def test_only_a_reports_own_pictures_go_into_its_artifact(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "secret.svg").write_text("secret")
    (tmp_path / "out" / "a b.svg").write_text("<svg/>")
    (tmp_path / "out" / "large.png").write_bytes(bytes(4 << 20))
    report = tmp_path / "out" / "report.md"
    report.write_text("![a](a%20b.svg)\n![b](../secret.svg)\n![c](large.png)\n![d](absent.svg)")
    assert of_report("1-run", "report", report)["data"].splitlines() == [
        "![a](data:image/svg+xml;base64,PHN2Zy8+)",
        *(f"({name}: this picture is only in the run's folder.)" for name in "bcd"),
    ]


@pytest.mark.parametrize("text", ["短", "调度" * 300_000, "𠮷" * 600_000, "![](x)" * 20_000 + "𠮷" * 280_000], ids=len)
def test_an_artifact_fits_into_one_request_of_prefect_cloud(tmp_path, text):
    (tmp_path / "a.png").write_bytes(bytes(1 << 20))
    (tmp_path / "report.md").write_text("![a](a.png)\n" * 6 + text)
    with speaking("zh"):
        artifact = of_report("1-run", "report", tmp_path / "report.md")
    assert 3 << 20 < len(json.dumps(artifact)) < 5 << 20
    assert artifact["description"] == "由步骤 `report` 生成"
