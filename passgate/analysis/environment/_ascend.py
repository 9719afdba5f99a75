"""Reads the versions of CANN, its operator packages, the driver and the firmware from their installers' files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path

from passgate.analysis.shipped import shipped_data


def _fields(path: Path) -> dict[str, str]:
    """A file of NAME=VALUE lines. The driver's files are often for root alone, and then there is nothing to say."""
    try:
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError:
        return {}
    pairs = (line.partition("=") for line in lines if "=" in line and not line.lstrip().startswith("#"))
    return {name.strip().lower(): value.strip().strip('[]"') for name, _, value in pairs}


def _version(folder: Path) -> str | None:
    fields = _fields(folder / "version.info")
    return fields.get("version") or fields.get("custom_opp_compiler_version")


def _cann(home: Path) -> Iterator[tuple[str, str | None]]:
    yield "cann.home", str(home.resolve())
    yield "cann.version", _version(home)
    for info in sorted([*home.glob("*/version.info"), *home.glob("share/info/*/version.info")]):
        yield f"cann.{info.parent.name}", _version(info.parent)
    for name, value in _fields(home / "version.cfg").items():
        if name.endswith("_running_version"):  # [the component's own version:the release]
            yield f"cann.{name.removesuffix('_running_version')}", value
            if name == "toolkit_running_version":
                yield "cann.version", value.rpartition(":")[2]
    for info in sorted([*home.glob("ascend_*_install.info"), *home.glob("*-linux/ascend_*_install.info")]):
        package = info.name.removeprefix("ascend_").removesuffix("_install.info")
        yield "cann.version" if package == "toolkit" else f"cann.{package}", _fields(info).get("version")


def _operators(opp: Path | None, custom: str) -> Iterator[tuple[str, str | None]]:
    vendors = [Path(folder) for folder in custom.split(":") if folder]
    if opp:
        yield "operators.built-in", _version(opp)
        yield "operators.kernels", _version(opp.parent / "opp_kernel")
        yield "operators.priority", _fields(opp / "vendors" / "config.ini").get("load_priority")
        vendors += sorted(opp.glob("vendors/*/"))
    for vendor in vendors:
        if vendor.is_dir():
            yield f"operators.vendor.{vendor.name}", _version(vendor) or "installed"


def ascend_versions(env: Mapping[str, str], root: Path) -> dict[str, str]:
    """Where two files give one key, the later and more exact wins. `root` stands for /."""
    default, known = root / "usr/local/Ascend", shipped_data("environment")
    chosen = _fields(root / "etc/ascend_install.info")
    found: list[tuple[str, str | None]] = []
    for part in ("driver", "firmware"):
        folder = root / chosen.get(f"{part}_install_path_param", "usr/local/Ascend").lstrip("/")
        found.append((f"{part}.version", _version(folder / part)))
    named = [Path(env[name]) for name in known["cann_variables"] if env.get(name)]
    home = next(filter(Path.is_dir, named or [default / folder for folder in known["cann_folders"]]), None)
    if home:
        found += _cann(home)
    opp = Path(env["ASCEND_OPP_PATH"]) if env.get("ASCEND_OPP_PATH") else home and home / "opp"
    found += _operators(opp, env.get("ASCEND_CUSTOM_OPP_PATH", ""))
    return {key: value for key, value in found if value}
