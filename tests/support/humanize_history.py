"""A git history of humanize's released sdists, one commit a release. It needs pip and a package index.

Run its code with PYTHONPATH=src. 4.10.0 cannot be imported that way. `naturalsize("300")` is wrong in 4.12.0 alone,
and `naturalsize("1")` from 4.12.0 to 4.12.2.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.project import Project

VERSIONS = ("4.10.0", "4.11.0", "4.12.0", "4.12.1", "4.12.2", "4.12.3")


def make(folder):
    """Make the repository in `folder`, with the last release checked out. Returns each version's commit id."""
    project, commits = Project(Path(folder)), {}
    with tempfile.TemporaryDirectory() as scratch:
        for version in VERSIONS:
            download = ["download", "-q", "--no-deps", "--no-binary", "humanize", "-d", scratch, f"humanize=={version}"]
            subprocess.run([sys.executable, "-m", "pip", *download], check=True)
            subprocess.run(["tar", "-xzf", f"humanize-{version}.tar.gz"], cwd=scratch, check=True)
            project.git("rm", "-rq", "--ignore-unmatch", ".")
            # With new times: an sdist's files all have one date, and git would miss a change of the same size.
            shutil.copytree(f"{scratch}/humanize-{version}", folder, copy_function=shutil.copy, dirs_exist_ok=True)
            project.git("add", "-A", "-f")  # the sdist ignores its own _version.py
            project.git("commit", "-q", "-m", f"humanize {version}")
            commits[version] = project.git("rev-parse", "HEAD").strip()
    return commits
