import hashlib
import json
import os
import random
import shutil
import subprocess

import pytest

from passgate.analysis.binaries import loaded
from passgate.analysis.binaries.elf import build_id, compiled_units, is_loadable, is_static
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
    (tmp_path / "compile_commands.json").write_text('[{"directory": "/", "file": "a", "command": "c++ -O3 -c a"}]')
    assert optimisation([], tmp_path)[0] is True


@pytest.mark.parametrize(
    ("units", "answer"),
    [
        ({"repo/a": "-g", "repo/b": "-g", "repo/c": "-g -O2"}, False),
        ({"repo/a": "-g", "repo/b": "-g -O2", "repo/c": "-g -O2"}, True),
        ({"repo/a": "-g -gz", "other/b": "-g -O2", "repo/build/c": "-g -O2"}, False),
        ({"repo/a": "", "other/b": "-g -O2"}, False),
        ({"repo/a": "-O2", "other/b": "-g"}, True),
        ({"repo/latest": "-O2", "repo/tests/b": "", "repo/c_test": ""}, True),
        ({"repo/latest": "", "repo/tests/b": "-O2"}, False),
    ],
)
def test_most_of_the_projects_own_units_decide(tmp_path, units, answer):
    build, commands = tmp_path / "repo/build", []
    build.mkdir(parents=True)
    for number, (name, flags) in enumerate(units.items()):
        source = tmp_path / f"{name}.cpp"
        source.parent.mkdir(exist_ok=True)
        source.write_text(f"int f{number}() {{ return 0; }}")
        argv = ["c++", *flags.split(), "-fPIC", "-c", os.path.relpath(source, build)]
        subprocess.run(argv, cwd=build, check=True)
        commands.append({"directory": str(build), "file": argv[-1], "arguments": argv})
    subprocess.run(["c++", "-shared", "-o", "lib.so", *build.glob("*.o")], cwd=build, check=True)
    if not all("-g" in flags for flags in units.values()):
        (build / "compile_commands.json").write_text(json.dumps(commands))
    assert optimisation([build / "lib.so"], build, tmp_path / "repo")[0] is answer


@pytest.mark.parametrize("flag", ["-gdwarf-4", "-gdwarf-5"])
def test_flags_are_found_in_split_debug_information(tmp_path, flag):
    program = compile_to(tmp_path / "a", "int main() {}", "-g", flag, "-gsplit-dwarf")
    assert optimisation([program], tmp_path)[0] is False


def test_a_damaged_file_says_nothing_and_raises_nothing(tmp_path):
    path = compile_to(tmp_path / "a", "int main() {}", "-g", "-Wl,--build-id=0x0123456789abcdef")
    assert build_id(path) == bytes.fromhex("0123456789abcdef")
    whole, coin = path.read_bytes(), random.Random(1)
    for _ in range(25):
        data = bytearray(whole)
        for at in coin.sample([*range(16, 900), *range(len(data) - 3000, len(data))], 30):
            data[at] = coin.randrange(256)
        path.write_bytes(data)
        assert {type(is_static(path)), type(is_loadable(path)), type(compiled_units([path]))} == {bool, list}
    path.write_bytes(whole[:40])
    assert (is_loadable(path), build_id(path), compiled_units([path])) == (False, None, [])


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
    assert (found.used, found.foreign_copies) == (
        ([], [tmp_path / "old/libf.so"]) if is_stranger else (["libf.so"], [])
    )
