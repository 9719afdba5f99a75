"""A copy of scripts/setup, on a PATH of stand-ins, so that it installs nothing."""

import shutil
import subprocess
from pathlib import Path

import pytest

SETUP = Path(__file__).parents[2] / "scripts" / "setup"
BASICS = ("git", "g++", "make", "cmake")


@pytest.fixture
def setup(tmp_path):
    def stub(path, text=""):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)

    def setup(*options, tools, user=1000, libprofiler=False, pip_settings="", uv=""):
        folder = tmp_path / "bin"
        (tmp_path / "settings").write_text(pip_settings)
        stub(tmp_path / ".venv/bin/python", 'case "$*" in *config*) cat settings ;; *) echo "$*" >>python; esac')
        stub(tmp_path / ".venv/bin/uv", f'echo "$UV_DEFAULT_INDEX" >uv; {uv}')
        stub(tmp_path / "scripts/setup", SETUP.read_text())
        stub(folder / "id", f"echo {user}")
        stub(folder / "apt-get", f'echo "$*" >>{tmp_path}/apt; case "$*" in *linux-perf*) exit 100; esac')
        answer = "" if libprofiler else f"grep -qs 'recommends libgoogle-perftools4$' {tmp_path}/apt || echo no"
        stub(folder / "env", f'case $1 in LD_PRELOAD=*) {answer} ;; *) shift; exec "$@"; esac')
        for name in tools:
            stub(folder / name)
        for name in ("dirname", "readlink", "cat", "sha256sum", "grep", "sed"):
            (folder / name).symlink_to(shutil.which(name))
        for name in ("requirements.lock", "pyproject.toml"):
            (tmp_path / name).touch()
        command = [tmp_path / "scripts/setup", *options]
        return subprocess.run(command, env={"PATH": str(folder)}, capture_output=True, text=True)

    return setup


@pytest.mark.parametrize("libprofiler", [True, False])
def test_one_profiler_is_enough_for_an_ordinary_user(setup, tmp_path, libprofiler):
    done = setup("--tests", tools=BASICS if libprofiler else (*BASICS, "perf"), libprofiler=libprofiler)
    assert done.returncode == 0, done.stderr
    assert "going on without" in done.stderr and "spirv-tools glslang-tools llvm" in done.stderr
    assert not (tmp_path / "apt").exists()


def test_with_no_profiler_the_command_is_given(setup):
    done = setup(tools=BASICS)
    assert done.returncode == 1 and "recommends linux-perf libgoogle-perftools4'" in done.stderr


def test_root_installs_what_its_distribution_has(setup, tmp_path):
    done = setup("--tests", tools=BASICS, user=0)
    assert done.returncode == 0, done.stderr
    installed = {line.split()[-1] for line in (tmp_path / "apt").read_text().splitlines()}
    assert {"libgoogle-perftools4", "valgrind", "spirv-tools", "glslang-tools", "llvm"} <= installed


@pytest.mark.parametrize(
    ("settings", "index"),
    [
        ("", ""),
        ("global.extra-index-url='file:///more'\nglobal.index-url='file:///own'\n", "file:///own"),
        (":env:.index-url='file:///variable'\nglobal.index-url='file:///own'\n", "file:///variable"),
    ],
)
def test_uv_is_told_pips_index(setup, tmp_path, settings, index):
    assert setup(tools=BASICS, libprofiler=True, pip_settings=settings).returncode == 0
    assert (tmp_path / "uv").read_text().strip() == index
    assert "requirements.lock" not in (tmp_path / "python").read_text()


@pytest.mark.parametrize("options", [{"uv": "exit 1"}, {"pip_settings": "global.no-index='true'"}])
def test_pip_serves_where_uv_cannot(setup, tmp_path, options):
    assert setup(tools=BASICS, libprofiler=True, **options).returncode == 0
    assert "-r requirements.lock" in (tmp_path / "python").read_text()
    assert (tmp_path / "uv").exists() == ("uv" in options)


@pytest.mark.parametrize("user", [0, 1000])
def test_the_command_runs_once_the_packages_are_in_and_its_failure_counts(setup, user):
    command = ("/bin/sh", "-c", "test -s .venv/passgate-setup && exit 7")
    assert setup("--tests", "--", *command, tools=BASICS, libprofiler=True, user=user).returncode == 7
