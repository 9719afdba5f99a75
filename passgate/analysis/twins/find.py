"""The search for twins, and its verdict."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Literal

from passgate.analysis.twins import languages
from passgate.analysis.twins.pairing import Edit, Fate, State, fates
from passgate.analysis.twins.pattern import Search, callers, compile_pattern
from passgate.analysis.twins.sites import Parsed, Site
from passgate.analysis.twins.trees import Trees
from passgate.analysis.verdicts import Verdict
from passgate.errors import Inconclusive, InputError
from passgate.language import joined, listed, phrase, t

MAX_LEFT_ALONE = 200
MAX_MATCHES = 2_000
MAX_FILE_BYTES = 2 << 20
MAX_PARSED_BYTES = 64 << 20
MAX_PATTERN = 2_000
_NARROW = phrase("{}. Give a narrower pattern, or the paths to search.")

Kind = Literal["occurrence", "caller"]


@dataclass(frozen=True)
class Twin:
    place: str
    kind: Kind
    state: State
    code: str
    function: str


@dataclass(frozen=True)
class Twins:
    verdict: Verdict
    summary: str
    reasons: list[str]
    languages: list[str] = field(default_factory=list)
    changed: int = 0
    left_alone: list[Twin] = field(default_factory=list)
    """All that the note must mention, so new copies too."""
    sites: list[Twin] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def find_twins(
    root: Path, base: str, fix: str, pattern: str, language: str | None = None, paths: Sequence[str] = ()
) -> Twins:
    """`base` and `fix` are ids of git trees or commits, and `paths` git pathspecs from the root."""
    if len(pattern) > MAX_PATTERN:
        raise InputError(t("the pattern is longer than {:,} characters. Give just the faulty expression.", MAX_PATTERN))
    chosen = languages.named(language) if language else []
    with closing(Trees(root, base, fix, paths)) as trees:
        chosen = chosen or languages.of_files(path for change in trees.changes for path in change if path)
        finder = _Finder(trees)
        try:
            return _judge(finder, _compile(pattern.encode(errors="replace").decode(), chosen), chosen)
        except Inconclusive as error:
            skipped = list(finder.skipped.values())
            return Twins("inconclusive", str(error), [str(error), *skipped], chosen, skipped=skipped)


def _compile(pattern: str, chosen: list[str]) -> dict[str, Search]:
    if not chosen:
        raise Inconclusive(t("The fix changes no file of a known language. Name the language, or another base."))
    searches, why = {}, ""
    for language in chosen:
        try:
            searches[language] = compile_pattern(pattern, language)
        except Inconclusive as error:
            why = str(error)
    if not searches:
        raise Inconclusive(t("The pattern does not parse as {}: {}. Fix it.", joined(chosen, " or ", " 或 "), why))
    return searches


class _Finder:
    def __init__(self, trees: Trees) -> None:
        self._trees = trees
        within = trees.changed_within_paths()
        self._changes = [(old, new) for old, new in trees.changes if old in within or new in within]
        self._edited = {old for old, _ in self._changes}
        self._matches = 0
        self.skipped: dict[str, str] = {}

    def occurrences(self, searches: Mapping[str, Search]) -> list[Fate]:
        files: set[str] = set()
        for words in {search.words for search in searches.values()}:
            files |= self._holding(words, [name for name in searches if searches[name].words == words], every=True)
        return self._fates(files, lambda path: searches.get(languages.language_of(path) or ""))

    def callers(self, functions: Iterable[Site], *, everywhere: bool) -> list[Fate]:
        """Of the functions that hold these sites, in all files or just in those that the fix changed."""
        holders = [site for site in functions if site.function.called_as and _family(site.path)]
        names = sorted({site.function.called_as for site in holders})
        family = {language for site in holders for language in _family(site.path)}

        def search(path: str) -> Search | None:
            language = languages.language_of(path)
            reachable = {site.function.called_as for site in holders if _can_call(path, site)}
            return Search(callers(reachable, language), ()) if language and reachable else None

        files = self._holding(names, family, every=False) if names and everywhere else set()
        return self._fates(files, search, names)

    def _holding(self, words: Sequence[str], chosen: Iterable[str], *, every: bool) -> set[str]:
        suffixes = [suffix for suffix, language in languages.SUFFIXES.items() if language in chosen]
        return self._trees.holding(self._trees.base, words, suffixes, every=every)

    def _fates(self, files: set[str], search: Callable[[str], Search | None], names: Sequence[str] = ()) -> list[Fate]:
        trees, edits = self._trees, []
        others = sorted(filter(search, files - self._edited))
        sizes = (trees.blob(trees.base, path)[1] for path in others)
        if sum(size for size in sizes if size <= MAX_FILE_BYTES) > MAX_PARSED_BYTES:
            raise Inconclusive(t(_NARROW, t("Over {} MiB of source would have to be parsed", MAX_PARSED_BYTES >> 20)))
        for old, new in self._changes:
            before = self._sites(trees.base, old, search(old), names) if old else []
            after = self._sites(trees.fix, new, search(new), names) if new else []
            if (before or after) and before is not None and after is not None:
                edits.append(Edit(before, after, new or old or "", trees.hunks(old, new) if old and new else []))
        untouched: list[Site] = []
        for path in others:
            untouched += self._sites(trees.base, path, search(path), names) or []
            _check_count(len({(site.path, site.lines.start) for site in untouched}), names)
        return [*fates(edits), *(Fate("left_alone", site, site.path, site.lines.start) for site in untouched)]

    def _sites(self, tree: str, path: str, search: Search | None, names: Sequence[str]) -> list[Site] | None:
        """None if the file is skipped. It is parsed only if it holds all the search's words, and one of any names."""
        if not search:
            return []

        def wanted(text: str) -> bool:
            return all(word in text for word in search.words) and (not names or any(name in text for name in names))

        blob, size = self._trees.blob(tree, path)
        if size > MAX_FILE_BYTES:
            self.skipped[path] = t("{} was not searched: it is larger than {} MiB.", path, MAX_FILE_BYTES >> 20)
            return None
        text = self._trees.read(blob).decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
        if not wanted(text):
            return []
        if "\0" in text:
            self.skipped[path] = t("{} was not searched: it is binary.", path)
            return None
        parsed = Parsed(path, text, languages.language_of(path) or "", wanted)
        compared = tree == self._trees.fix or path in self._edited
        sites = list(islice(parsed.sites(search.find, compared=compared), MAX_MATCHES + 1))
        self._matches += len(sites)
        if self._matches > MAX_MATCHES:
            raise Inconclusive(t(_NARROW, t("There are more than {:,} matches", MAX_MATCHES)))
        if line := parsed.unreadable(search.words, sites):
            self.skipped[path] = t("{}:{} does not parse, and holds the pattern's words. Read it yourself.", path, line)
        return sites


def _family(path: str) -> tuple[str, ...]:
    """The languages in which to look for callers of this file's functions."""
    language = languages.language_of(path)
    return languages.C_LIKE if language in languages.C_LIKE else ("python",) if language == "python" else ()


def _can_call(path: str, site: Site) -> bool:
    private = site.function.private and site.path.endswith((".c", ".cc", ".cpp", ".cxx", ".cu", ".py"))
    return path == site.path if private else _family(path) == _family(site.path)


def _check_count(count: int, names: Sequence[str] = ()) -> None:
    if count > MAX_LEFT_ALONE:
        what = t("callers of {}", listed(names[:5])) if names else t("places")
        raise Inconclusive(t(_NARROW, t("The fix leaves more than {} {} alone", MAX_LEFT_ALONE, what)))


def _judge(finder: _Finder, searches: Mapping[str, Search], chosen: list[str]) -> Twins:
    occurrences = finder.occurrences(searches)
    if all(fate.state == "new" for fate in occurrences):
        only = t(", only in the fixed source") if occurrences else ""
        raise Inconclusive(
            t("The pattern matches nothing in the base's {} files{}. ", joined(searches, " or ", " 或 "), only)
            + t("Write it as the code stood before the fix, with $NAME for a part that varies and $$$ for several. ")
            + t("Neither stands for a piece of a name or of a string's text.")
        )
    followed = [fate.site for fate in occurrences if _is_changed(fate) or fate.site.is_definition]
    # A fix in one caller of a function that is left as it was puts its other callers in question.
    others = [fate.site for fate in occurrences if fate.state == "left_alone"]
    changed_callers = filter(_is_changed, finder.callers(others, everywhere=False))
    fixed = {word for fate in changed_callers for word in fate.site.tokens}
    followed += [site for site in others if site.function.called_as in fixed]
    taken = {(fate.path, fate.line) for fate in occurrences if not fate.site.is_definition}
    calls = [fate for fate in finder.callers(followed, everywhere=True) if (fate.path, fate.line) not in taken]

    sites = [*_twins(occurrences, "occurrence"), *_twins(calls, "caller")]
    left = [twin for twin in sites if twin.state == "left_alone" or (twin.state, twin.kind) == ("new", "occurrence")]
    _check_count(len(left))
    changed = sum(twin.state in ("changed", "guarded") for twin in sites)
    new = sum(twin.state == "new" for twin in left)
    summary = t("The fix changed {:# place|# places} and left {} alone.", changed, len(left) - new)
    summary += t(" It adds {:# new occurrence|# new occurrences}.", new) if new else ""
    skipped = list(finder.skipped.values())
    unfollowed = {s.function.name or t("the code in {}", s.path) for s in followed if _callers_unknown(s)}
    reasons = [summary] if left else []
    reasons += [] if changed else [t("The fix changed none of them, so the pattern may not describe the fault.")]
    reasons += [t("The callers of {} were not looked for.", name) for name in sorted(unfollowed)]
    verdict: Verdict = "warning" if left or skipped else "pass"
    return Twins(verdict, summary, reasons + skipped, chosen, changed, left, sites, skipped)


def _is_changed(fate: Fate) -> bool:
    return fate.state in ("changed", "guarded")


def _callers_unknown(site: Site) -> bool:
    """Outside Python, a site in no function is most often in one that an #ifdef kept from parsing."""
    family, function = _family(site.path), site.function
    return not family or (not function.called_as and (bool(function.name) or family != ("python",)))


def _twins(found: list[Fate], kind: Kind) -> list[Twin]:
    ordered = sorted(found, key=lambda fate: (fate.path, fate.line))
    twins = (Twin(f"{f.path}:{f.line}", kind, f.state, _code(f), f.site.function.name) for f in ordered)
    return list(dict.fromkeys(twins))


def _code(fate: Fate) -> str:
    return t("(was) {}", fate.site.code) if fate.gone else fate.site.code
