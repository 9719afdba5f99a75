FLOW = """
name: keep
params:
  workload.inputs: {type: paths, locked: true}
steps:
  - {id: keep, task: keep_workload}
"""


def test_what_is_too_large_or_secret_or_elsewhere_is_left_out(project):
    project.write("in-source.txt", "x")
    project.write("../private.txt", "x")
    project.write("../run.sh", "true").chmod(0o755)
    project.write("../links/plain.txt", "x").with_name("link").symlink_to("../private.txt")
    project.write("../secret.bin", "\0hf_" + "a1" * 17)
    with project.write("../large.bin", "").open("wb") as file:
        file.truncate(21_000_000)
    project.start(FLOW, "--set=workload.inputs=in-source.txt ../run.sh ../links ../secret.bin ../large.bin", code=0)
    (receipt,) = project.receipts("keep")
    assert list(receipt["files"]) == receipt["facts"]["programs"] == ["outside/run.sh"]
    links, secret, large = receipt["facts"]["left_out"].values()
    assert "leads elsewhere" in links and "holds a secret" in secret and "bundle.max_workload_mb is 20" in large
    assert "large.bin, which `passgate reproduce` needs" in project("export", code=0).out
