"""Small histories to bisect."""

import subprocess

from tests.support.project import Project

BROKEN_FROM_9 = 'test "$(cat number)" -lt 9'


def commit(project, subject, **files):
    for name, text in files.items():
        project.write(name, str(text))
    project.git("add", "-A")
    project.git("commit", "-q", "--allow-empty", "-m", subject)
    return project.git("rev-parse", "HEAD").strip()


def numbered(folder, count=16):
    """A project whose commit i, tagged ci, holds i in the file `number`; and the commits' ids."""
    project = Project(folder)
    stream = "".join(
        f"commit refs/heads/main\nmark :{i + 1}\ncommitter test <test@localhost> {1000 + i} +0000\n"
        f"data <<END\nc{i}\nEND\nM 644 inline number\ndata <<END\n{i}\nEND\nreset refs/tags/c{i}\nfrom :{i + 1}\n"
        for i in range(count)
    )
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input=stream, text=True, check=True)
    project.git("reset", "-q", "--hard")
    return project, project.git("rev-list", "--reverse", "HEAD").split()
