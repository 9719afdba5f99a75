import re
import tomllib
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "how-to" / "own-flow.md"


def test_the_flow_and_the_task_work_as_they_are_printed(project, monkeypatch):
    task, package, flow, settings, _ = re.findall(r"```\w+\n(.*?)```", PAGE.read_text(), re.DOTALL)
    ((name, module),) = tomllib.loads(package)["project"]["entry-points"]["passgate.tasks"].items()
    monkeypatch.syspath_prepend(project.write(f"../site/{module}.py", task).parent)
    project.write("../site/sizes-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: sizes\nVersion: 1\n")
    project.write("../site/sizes-1.dist-info/entry_points.txt", f"[passgate.tasks]\n{name} = {module}\n")
    project.write("passgate.yaml", settings)
    project.write("main.c", "char big[50000] = {1};\nint main(void) { return big[5]; }\n")
    assert "Add 'build' to its 'uses'." in project.start(flow.replace("[build]", "[]"), code=2).err
    project.start(flow, code=4)
    for size, code in ((90000, 4), (10, 0)):
        project.write("main.c", f"char big[{size}] = {{1}};\nint main(void) {{ return big[5]; }}\n")
        project("submit", "edit", code=0)
        assert ("bytes, and had" in project("run", code=code).text) == bool(code)
