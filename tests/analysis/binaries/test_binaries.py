import hashlib
import os
import shutil
import subprocess

import pytest

from passgate.analysis.binaries import loaded
from passgate.analysis.binaries.elf import is_loadable, is_static
from passgate.analysis.binaries.optimisation import optimisation

pytestmark = pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")


def compile_to(path, code, *flags):
    path.parent.mkdir(exist_ok=True)
    subprocess.run(["c++", "-x", "c++", "-", "-o", path, *flags], input=code.encode(), check=True)
    return path


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize(
    ("flags", "answer"),
    [("-g -O2", True), ("-g -Os", True), ("-g", False), ("-g -Og", False), ("-g -O2 -O0", False), ("-O0", None)],
)
def test_optimisation_is_read_from_debug_information(tmp_path, flags, answer):
    program = compile_to(tmp_path / "a", "int main() {}", *flags.split())
    assert optimisation([program], tmp_path)[0] is answer


def test_without_debug_information_the_build_folder_is_asked(tmp_path):
    (tmp_path / "CMakeCache.txt").write_text("CMAKE_BUILD_TYPE:STRING=Debug\n")
    assert optimisation([], tmp_path)[0] is False
    (tmp_path / "compile_commands.json").write_text('[{\n"command": "c++ -O3 -c a.cpp"\n}]')
    assert optimisation([], tmp_path)[0] is True


def test_kinds_of_file(tmp_path):
    assert not is_loadable(compile_to(tmp_path / "a.o", "int f;", "-c"))
    assert not is_static(compile_to(tmp_path / "dynamic", "int main() {}"))
    assert is_static(compile_to(tmp_path / "static", "int main() {}", "-static"))


@pytest.mark.parametrize(("folder", "is_stranger"), [("new build", False), ("old", True), ("copy", False)])
def test_the_loader_says_which_copy_a_grandchild_loaded(tmp_path, folder, is_stranger):
    library = compile_to(tmp_path / "new build/libf.so", "int f() { return 0; }", "-shared", "-fPIC")
    compile_to(tmp_path / "old/libf.so", "int f() { return 0; } int g;", "-shared", "-fPIC")
    shutil.copytree(library.parent, tmp_path / "copy")
    compile_to(tmp_path / "app", "int f(); int main() { return f(); }", f"-L{library.parent}", "-lf")
    env = os.environ | loaded.tracing(tmp_path) | {"LD_LIBRARY_PATH": str(tmp_path / folder)}
    subprocess.run(["sh", "-c", "./app; true"], cwd=tmp_path, env=env, check=True)

    files = loaded.read_loaded(tmp_path, tmp_path, env["PATH"])
    found = loaded.match(files, library.parent, {"libf.so": digest(library)}, digest)
    assert tmp_path / "app" in files
    assert (found.used, found.strangers) == (([], [tmp_path / "old/libf.so"]) if is_stranger else (["libf.so"], []))
