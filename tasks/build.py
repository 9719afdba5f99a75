"""Build one variant of the compiler, and install it into the step's own folder."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from passgate.analysis.binaries.elf import is_loadable
from passgate.analysis.binaries.optimisation import optimisation
from passgate.errors import ToolError
from passgate.language import joined, sentences, t
from passgate.task import (
    LOG,
    Context,
    Fact,
    Param,
    Repository,
    Setup,
    SetupCheck,
    clock,
    digest_of,
    is_litter,
    matcher,
    some,
)

from ._perf.build_trial import try_build
from ._perf.building import INSTALL, NO_VALUES, build_and_install, build_folder, earlier_times, toolchain
from ._perf.compiler_cache import Cache, find_cache

ARGUMENTS = {"type": Param(choices=["Release", "Debug"], required=True)}
FACTS = {
    "type": Fact("text", "The build type.", values=["Release", "Debug"]),
    "digest": Fact("text", "The digest of all that was installed."),
    "binaries": Fact.of(dict[str, str], "The digest of each installed program and library, by path."),
    "optimised": Fact("bool", "Whether it was compiled with optimisation; none if nothing tells.", nullable=True),
    "not_optimised_because": Fact("text", "What shows that it is not optimised."),
    "key": Fact("text", "The digest of all that decides what the build holds."),
    "reused_from": Fact("text", "The earlier build that was taken in place of a new one.", nullable=True),
}
trial = try_build

_LONG_SECONDS = 60


def check(setup: Setup) -> Iterator[SetupCheck]:
    yield from map(setup.program, setup.params["tools"])
    for key in ("build.command", "build.install"):
        yield from setup.command(key, *NO_VALUES)
    yield from setup.templates("tests.env", *NO_VALUES, "env")
    if setup.params["build.debug"] and "cargo" not in setup.params["tools"]:  # ccache serves neither Python nor Rust
        yield _check_cache(setup)


def _check_cache(setup: Setup) -> SetupCheck:
    cache = find_cache(os.environ)
    if isinstance(cache, Cache):
        return SetupCheck("ok", t("ccache is {}, with its cache in {}", cache.program, cache.folder))
    repository = Repository(setup.root)
    longest = {kind: max(earlier_times(repository, "build", kind), default=0) for kind in ("Release", "Debug")}
    is_wheel = (setup.params["build.product"] or "").endswith(".whl")
    afresh = is_wheel and not setup.mentions(str(setup.params["build.command"]), "build_dir")
    if afresh:
        cost = t("Each wheel is built in a new folder, so every build compiles every file, even after a one-line edit.")
    else:
        cost = t("A build in a new folder, as for a copy of an earlier source, compiles every file again.")
    times = [t("{time} for {kind}", time=clock(seconds), kind=kind) for kind, seconds in longest.items() if seconds]
    taken = t("Builds here have taken up to {}.", joined(times, " and ", "、")) if times else ""
    is_slow = afresh or max(longest.values()) > _LONG_SECONDS
    return SetupCheck("warning" if is_slow else "ok", sentences([cache, cost, taken]))


def run(context: Context) -> dict[str, Any]:
    wanted = context.args["type"]
    return _built(context, wanted if context.params["build.debug"] else "Release") | {"type": wanted}


def _built(context: Context, build_type: str) -> dict[str, Any]:
    install = context.out / INSTALL
    context.bulk.append(INSTALL)
    key = _key(context, build_type)
    for owner, receipt in context.all_receipts() if context.step_run.source else ():
        # A build that was refused may be put right from outside the source, so it is made again.
        wrong = build_type == "Release" and receipt.facts.get("optimised") is False
        if receipt.facts.get("key") == key and not wrong and owner.is_intact(receipt, with_bulk=True):
            shutil.copytree(owner.folder / str(receipt.dir) / INSTALL, install, symlinks=True)
            context.summary = t("the same source was built in {}/{}, so that build is taken", owner.id, receipt.dir)
            return receipt.facts | {"reused_from": f"{owner.id}/{receipt.dir}"}

    install.mkdir()
    with build_folder(context, build_type) as variables:
        build_and_install(context, variables | {"install_dir": install}, context.out / LOG)
        return _describe(context, variables["build_dir"]) | {"key": key, "reused_from": None}


def stands(facts: dict[str, Any]) -> bool:
    """A build says nothing of how the candidate behaves, and may be put right from outside the source."""
    return False


def _key(context: Context, build_type: str) -> str:
    """All that decides what a build holds, as far as passgate can see it."""
    commands = [context.params[key] or [] for key in ("build.command", "build.install")]
    for command in filter(None, commands):  # expanded only to note the settings that they read
        context.argv(command, **NO_VALUES)
        context.variables(command, **NO_VALUES)
    wanted = [context.params[key] for key in ("build.product", "build.binaries")]
    for key in ("build.where", "build.add_flags"):
        context.params[key]  # likewise
    read = context.params.read, context.inputs
    return digest_of([context.step_run.source, build_type, wanted, *read, toolchain(context)])


def _binaries(globs: list[str], install: Path, files: dict[str, str]) -> dict[str, str]:
    loadable = [name for name in files if is_loadable(install / name)]
    chosen = {name: files[name] for name in filter(matcher(globs).search, loadable)}
    if globs and loadable and not chosen:  # a typing mistake would switch off the proof of what is loaded
        raise ToolError(t("build.binaries matches none of what was installed: {}. Fix it.", some(loadable)))
    return chosen


def _describe(context: Context, build_dir: Path) -> dict[str, Any]:
    install = context.out / INSTALL
    files = context.repository.digests.folder(install)
    if not files:
        raise ToolError(t("The build installed nothing. Have build.install write into $PASSGATE_INSTALL_DIR."))
    binaries = _binaries(context.params["build.binaries"], install, files)
    optimised, because = optimisation([install / name for name in binaries], build_dir, context.cwd)
    # pip's records name the wheel's path and time, which differ between builds of the same code.
    content = {name: digest for name, digest in files.items() if ".dist-info/" not in name and not is_litter(name)}
    context.summary = t("{:# file|# files} installed", len(files))
    return {
        "digest": digest_of(content),
        "binaries": binaries,
        "optimised": optimised,
        "not_optimised_because": because,
    }
