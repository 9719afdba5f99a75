import os
import sys

import pytest

from passgate.analysis.environment.capture import capture, write_environment
from passgate.analysis.environment.diff import Difference, differences, read_environment
from passgate.errors import InputError


def install(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_versions_of_the_ascend_stack(tmp_path):
    home = "usr/local/Ascend/ascend-toolkit/latest"
    files = {
        f"{home}/version.cfg": "# version: 1.0\ntoolkit_running_version=[7.7.1:8.1.RC1]\nhccl_upgrade_version=[9:9]\n",
        f"{home}/runtime/version.info": "\ufeffVersion=7.7.2\r\n",
        f"{home}/opp/version.info": "Version=7.7.3\n",
        f"{home}/opp/vendors/config.ini": "load_priority=mine\n",
        f"{home}/opp/vendors/mine/version.info": "custom_opp_compiler_version=7.7.4\n",
        "usr/local/Ascend/firmware/version.info": "Version=7.5.0\nfirmware_version=1.0\n",
        "etc/ascend_install.info": "Driver_Install_Path_Param=/opt/hdk\n",
        "opt/hdk/driver/version.info": "Version=24.1.0\n",
        "other/aarch64-linux/ascend_toolkit_install.info": "version=8.5.0\ninnerversion=V100\n",
    }
    install(tmp_path, files)
    expected = {
        "cann.version": "8.1.RC1",
        "cann.toolkit": "7.7.1:8.1.RC1",
        "cann.runtime": "7.7.2",
        "cann.hccl": None,
        "driver.version": "24.1.0",
        "firmware.version": "7.5.0",
        "operators.built-in": "7.7.3",
        "operators.priority": "mine",
        "operators.vendor.mine": "7.7.4",
    }
    found = capture({}, None, tmp_path)
    assert {key: found.get(key) for key in expected} == expected
    assert capture({"ASCEND_HOME_PATH": str(tmp_path / "other")}, None, tmp_path)["cann.version"] == "8.5.0"
    assert "cann.version" not in capture({"ASCEND_HOME_PATH": str(tmp_path / "gone")}, None, tmp_path)


def test_packages_are_listed_without_being_imported(tmp_path):
    files = {
        "a/torch_npu/__init__.py": "raise SystemExit(9)",
        "a/torch_npu-2.1.dist-info/METADATA": "Name: torch_npu\nVersion: 2.1\n",
        "b/torch_npu-1.0.dist-info/METADATA": "Name: Torch.NPU\nVersion: 1.0\n",
    }
    install(tmp_path, files)
    found = capture({**os.environ, "PYTHONPATH": f"{tmp_path}/a:{tmp_path}/b"}, sys.executable, tmp_path)
    assert (found["package.torch-npu"], found["package.pytest"]) == ("2.1", pytest.__version__)
    assert found["python.version"] == sys.version.split()[0]


@pytest.mark.parametrize("python", ["no-such-python", "false"])
def test_a_python_that_does_not_answer(python):
    with pytest.raises(InputError, match="Name the Python"):
        capture(os.environ, python)


@pytest.mark.parametrize(
    "env",
    [
        {"UNLISTED": "made-up-word"},
        {"ASCEND_API_KEY": "made-up-word"},
        {"HCCL_SK": "made-up-word"},
        {"TORCH_HUB": "https://me:made-up-word@example.org/a"},
        {"TORCH_HUB": "https://me:a/made-up-word@example.org/a"},
        {"TORCH_HUB": "https://example.org/a?x=made-up-word"},
        {"TORCH_HUB": "me:made-up-word@example.org"},
        {"CXXFLAGS": "-O2 -DAPI_TOKEN='a made-up-word' -g"},
        {"ATB_ARGS": "--password made-up-word"},
        {"ATB_ARGS": '{"a": 1, "secret": "made-up-word"}'},
        {"ATB_ARGS": "Authorization: Bearer made-up-word"},
        {"ATB_ARGS": "x made-up-word", "MY_TOKEN": "made-up-word"},
    ],
)
def test_secrets_stay_out(env, tmp_path):
    assert "made-up-word" not in str(capture(env, None, tmp_path))


def test_the_variables_that_matter_are_kept_whole(tmp_path):
    env = {"ASAN_OPTIONS": "verbosity=1:atexit=1", "LD_LIBRARY_PATH": "/home/a@b/lib:/lib", "INF_NAN_MODE_ENABLE": "0"}
    found = capture({**env, "PWD": "/home/a@b", "USE_AUTH": "1"}, None, tmp_path)
    assert {key[4:]: value for key, value in found.items() if key.startswith("env.")} == env


def test_a_record_is_read_back_and_compared(tmp_path):
    write_environment({"package.a": "1", "env.X": "", "cann.version": "8.1", "system.os": "L"}, tmp_path / "old")
    (tmp_path / "new").write_text('\ufeff{"cann.version": 8.10, "package.a": "1", "package.b": "2", "system.os": "L"}')
    assert differences(read_environment(tmp_path / "old"), read_environment(tmp_path / "new")) == [
        Difference("cann.version", "8.1", "8.10"),
        Difference("env.X", "", None),
        Difference("package.b", None, "2"),
    ]


@pytest.mark.parametrize("text", ["", "{}", "[1]", '{"a": {"b": "c"}}', pytest.param("[" * 100_000, id="deep")])
def test_a_file_that_is_no_record(tmp_path, text):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match=r"bad\.json.*Give a recorded environment"):
        read_environment(tmp_path / "bad.json")
