"""Mistakes in the workload's settings that show before the first build."""

from __future__ import annotations

import re
from collections.abc import Iterator

from passgate.analysis.timers.naming import is_name
from passgate.analysis.timers.readers import FUNCTION, TIMERS
from passgate.analysis.timings import regex
from passgate.analysis.timings.read import READERS
from passgate.errors import InputError, near_miss
from passgate.language import listed, phrase, sentences, t
from passgate.task import Setup, SetupCheck

from .invoking import NAMES, templates_of
from .lost_output import loses_result
from .timers import timed_function
from .workload import REGEX_SETTINGS
from .workload_sizes import growth_sizes, working_size

_FEWEST_SIZES, _MOST_SIZES = 3, 20
_UNUSED = phrase("{} is set, but not used. Put {} in {}, or remove it.")


def how_to_give_output() -> str:
    return t(
        "Have it write its result under {} ($PASSGATE_OUTPUT in a shell line), as in: {}. "
        "If there is nothing to compare, add the line: {}",
        "{{ output }}",
        'workload: {command: [mycc, "{{ script }}", -o, "{{ output }}/result"]}',
        'output: {unchecked: "WHY"}',
    )


def check_workload(setup: Setup) -> Iterator[SetupCheck]:
    params, args = setup.params, setup.params["workload.args"]
    yield from (SetupCheck("error", each) for each in (*_reader_errors(setup), *_workload_errors(setup)))
    if any(word.count("{{") > word.count("}}") for word in args):
        yield SetupCheck("error", t("workload.args was split inside {}. Write {} with no spaces.", "{{ }}", "{{size}}"))
    else:
        yield from setup.templates("workload.args", *NAMES)
    yield from setup.templates("workload.env", *NAMES)
    yield from setup.command("workload.command", *NAMES, may_be_built="build.command" in params.params)
    if "output.command" in params.params:
        yield from _check_output(setup)


def _workload_errors(setup: Setup) -> Iterator[str]:
    params, templates = setup.params, templates_of(setup.params)
    for name, value in (("script", params["workload.script"]), ("size", working_size(params))):
        if value is None and setup.mentions(templates, name):
            yield t("The workload uses its {0}. Set it: --set workload.{0}={1}", name, name.upper())
    if params["workload.size"] and not setup.mentions(templates, "size"):
        yield t(_UNUSED, "workload.size", "{{size}}", "workload.args")
    # Otherwise every size would be the same workload. A shell line has too many ways to read its arguments to tell.
    command, env = params["workload.command"], params["workload.env"]
    if params["workload.args"] and isinstance(command, list) and not setup.mentions(str([command, env]), "args"):
        yield t(_UNUSED, "workload.args", '"{{ args }}"', "workload.command")


def _reader_errors(setup: Setup) -> Iterator[str]:
    params = setup.params
    known = (*TIMERS, *READERS)
    if (reader := params["timings.reader"]) not in known:
        yield t("timings.reader must be one of {}.{}", listed(known), near_miss(reader, known))
    elif reader == "regex":
        try:
            regex.patterns(*(params[key] for key in REGEX_SETTINGS))
        except InputError as error:
            yield str(error)
    elif unused := [key for key in REGEX_SETTINGS if key in params.params and params[key]]:
        yield t("{} is set, but not used. Set timings.reader to regex, or remove it.", unused[0])
    function = timed_function(params)
    if reader == FUNCTION and not (function and is_name(function)):
        why = t("'{}' is no name of a function or class.", function) if function else ""
        yield sentences([why, t("Name the function or class to time: --set timings.function=NAME")])
    elif reader not in TIMERS and params["timings.function"]:
        yield t("timings.function is set, but not used. Set timings.reader to function, or remove it.")
    if reader != "pypto" and params["workload.stop_after_compile"]:
        yield t("workload.stop_after_compile needs PyPTO's log, which tells when to stop. Remove it.")


def _check_output(setup: Setup) -> Iterator[SetupCheck]:
    params = setup.params
    yield from setup.command("output.command", *NAMES, may_be_built=True)
    yield from setup.command("output.judge", "baseline_output", "candidate_output", may_be_built=True)
    for pattern in params["output.patterns"]:
        try:
            re.compile(pattern.encode())
        except re.error as error:
            yield SetupCheck("error", t("'{}' in output.patterns is no regular expression: {}.", pattern, error))
    if not has_only_stdout(setup):
        return
    lost = loses_result(params["workload.command"], params["workload.args"])
    if lost and not params["timings.ops_pattern"]:  # with that pattern, the standard error is compared too
        why = t("With `{}`, the workload gives no result that a candidate's could be compared with.", lost)
        still = t("With that line, a result that it does print is still compared.")
        yield SetupCheck("error", sentences([why, how_to_give_output()]) + "\n  " + still)
    elif not ("build.trial" in params.params and params["build.trial"]):  # a trial sees whether it prints
        yield may_print_nothing()


def has_only_stdout(setup: Setup) -> bool:
    # A script may find $PASSGATE_OUTPUT by itself, and output.files says that it does.
    params = setup.params
    if "output.command" not in params.params or setup.mentions(templates_of(params), "output"):
        return False
    return not any(params[f"output.{key}"] for key in ("command", "unchecked", "files"))


def may_print_nothing() -> SetupCheck:
    why = t("Only the workload's standard output can be compared. If that is no result, the baseline is refused.")
    return SetupCheck("warning", sentences([why, how_to_give_output()]))


def check_sizes(setup: Setup) -> Iterator[SetupCheck]:
    return (SetupCheck("error", each) for each in _size_errors(setup))


def _size_errors(setup: Setup) -> Iterator[str]:
    params, sizes = setup.params, growth_sizes(setup.params)
    if not sizes or not params["scale.enabled"]:
        way_on = "--set scale.sizes=1000,3000,10000" if params["scale.enabled"] else "--set scale.enabled=true"
        key = "scale.gate" if params["scale.gate"] else "scale.target"
        yield t("{} is set, but growth is not measured. Remove it, or use: {}", key, way_on)
    elif not _FEWEST_SIZES <= len(sizes) <= _MOST_SIZES or sizes[-1] < 2 * sizes[0]:
        rule = phrase("scale.sizes needs {} to {} different sizes, the largest at least twice the smallest, as in {}.")
        yield t(rule, _FEWEST_SIZES, _MOST_SIZES, "1000,3000,10000")
    elif not setup.mentions(templates_of(params), "size"):
        yield t(_UNUSED, "scale.sizes", "{{size}}", "workload.args")
    if params["scale.gate"] and params["goal.gain"] and not params["goal.time"]:
        yield t("scale.gate needs a time to hold the Pass to, and goal.gain gives none. Set goal.time.")
