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
