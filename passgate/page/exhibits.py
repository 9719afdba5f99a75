"""The files of sound attempts, as pieces of the page: each shown once, and all within one budget."""

from __future__ import annotations

import hashlib
import posixpath
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

from markupsafe import Markup

from passgate._util.colours import uncoloured
from passgate.engine.context import LOG
from passgate.engine.source.digests import walk
from passgate.engine.source.scope import MARKDOWN
from passgate.language import t
from passgate.masking import mask
from passgate.page import limits, markdown, pictures
from passgate.page.attempts import Attempt
from passgate.page.words import both

Kind = Literal["document", "diff", "log", "text"]

_DIFFS = (".diff", ".patch")
_LINKABLE = (*MARKDOWN, *_DIFFS, ".log", ".txt", ".csv", ".json")


@dataclass
class Exhibit:
    id: str
    name: str
    kind: Kind
    html: Markup
    cut: bool


@dataclass
class Shown:
    """What the page holds of one attempt."""

    texts: list[Exhibit] = field(default_factory=list)
    pictures: list[Markup] = field(default_factory=list)
    left_out: bool = False


class Exhibits:
    def __init__(self) -> None:
        self.budget = limits.Budget(limits.FILES_BYTES)
        self._pictures: dict[str, str] = {}
        """The id of each picture on the page, by its digest."""
        self._picture_bytes = 0
        self._reporter: Attempt | None = None
        self._linked: list[str] = []
        """The pictures that the report links to, which its attempt shows if the report itself does not."""
        self._texts: dict[tuple[int, str], Exhibit | None] = {}
        self._shown: dict[int, Shown] = {}

    def report(self, attempt: Attempt, name: str) -> Exhibit | None:
        """To be asked for first, so that its pictures stand in it, and their steps link to them."""
        self._reporter = attempt
        return self._text(attempt, posixpath.normpath(name), limits.REPORT_BYTES)

    def of(self, attempt: Attempt) -> Shown:
        shown = self._shown.setdefault(attempt.seq, Shown())
        names = _names(attempt)
        groups = [[name for name in names if name.lower().endswith(ends)] for ends in (MARKDOWN, _DIFFS)]
        for name in (*(name for group in groups for name in group[: limits.DOCUMENTS]), *_log(attempt, names)):
            self._list(attempt, name)
        drawn = [name for name in names if _suffix(name) in pictures.TYPES]
        if attempt.receipt and attempt is self._reporter:  # those that it shows need no second mention
            files = attempt.receipt.files
            for name in dict.fromkeys(self._linked):
                shown.pictures += [] if files[name] in self._pictures else [self._picture(attempt, name, name)]
            drawn = [name for name in drawn if files[name] not in self._pictures]
        shown.pictures += [self._picture(attempt, name, name) for name in drawn[: limits.DOCUMENTS]]
        shown.left_out |= any(len(group) > limits.DOCUMENTS for group in (*groups, drawn))
        return shown

    def _list(self, attempt: Attempt, name: str) -> Exhibit | None:
        """Show a file among those of its attempt, unless it is on the page already."""
        if (attempt.seq, name) not in self._texts:
            shown = self._shown.setdefault(attempt.seq, Shown())
            if exhibit := self._text(attempt, name, limits.TEXT_BYTES):
                shown.texts.append(exhibit)
            shown.left_out |= not exhibit and self.budget.exceeded
        return self._texts[attempt.seq, name]

    def _text(self, attempt: Attempt, name: str, most: int) -> Exhibit | None:
        self._texts[attempt.seq, name] = None  # a document may link to itself
        path, suffix, key = _path(attempt, name), _suffix(name), f"file-{len(self._texts)}"
        if not path or self.budget.exceeded:
            return None
        size, is_log = path.stat().st_size, suffix == ".log"
        with path.open("rb") as file:
            cut = bool(file.seek(max(0, size - limits.LOG_BYTES))) if is_log else size > most
            text = file.read(limits.LOG_BYTES if is_log else most).decode("utf-8-sig", "replace")
        text = mask.current(shapes=suffix not in _DIFFS).text(text)
        drawn, paid = dict(self._pictures), self._picture_bytes
        kind: Kind
        if suffix in MARKDOWN:
            kind, html = "document", self._document(attempt, name, text, follow=most == limits.REPORT_BYTES)
        elif suffix in _DIFFS:
            kind, html = "diff", markdown.diff_html(text)
        else:
            if is_log:
                lines = uncoloured(text).splitlines()
                text, cut = "\n".join(lines[-limits.LOG_LINES :]), cut or len(lines) > limits.LOG_LINES
            kind, html = "log" if is_log else "text", Markup("<pre><code>{}</code></pre>").format(text)
        # Its pictures were paid for one by one, and are now paid for as part of it.
        self.budget.left += self._picture_bytes - paid
        self._picture_bytes = paid
        if not self.budget.take(html):
            self._pictures = drawn
            return None
        self._texts[attempt.seq, name] = Exhibit(key, name, kind, html, cut)
        return self._texts[attempt.seq, name]

    def _document(self, attempt: Attempt, name: str, text: str, follow: bool) -> Markup:
        def beside(target: str) -> str:
            return posixpath.normpath(posixpath.join(posixpath.dirname(name), target))

        def anchor(target: str) -> str | None:
            linked = beside(target.partition("#")[0])
            if not _path(attempt, linked) or not attempt.receipt:
                return None
            if _suffix(linked) in pictures.TYPES:
                digest = attempt.receipt.files[linked]
                self._linked += [linked] * follow
                return _picture_id(digest) if follow else self._pictures.get(digest)
            exhibit = self._list(attempt, linked) if follow and _suffix(linked) in _LINKABLE else None
            return exhibit.id if exhibit else None

        return markdown.to_html(text, lambda target, alt: self._picture(attempt, beside(target), alt), anchor)

    def _picture(self, attempt: Attempt, name: str, alt: str) -> Markup:
        path, label = _path(attempt, name), limits.clip(alt or name, 200)
        if not path or _suffix(name) not in pictures.TYPES:
            return _absent(label, t("no such picture among this step's files"))
        too_large = _absent(label, t("left out for its size"))
        if path.stat().st_size > limits.PICTURE_BYTES or self.budget.exceeded:
            return too_large
        data = path.read_bytes()
        digest = hashlib.sha256(data).hexdigest()
        if digest in self._pictures:
            return Markup('<a class="see" href="#{}">{}</a>').format(self._pictures[digest], label)
        key = _picture_id(digest)
        data = mask.current().data(data) if _suffix(name) == ".svg" else data
        drawing = pictures.flame_graph(data) or pictures.image(data, _suffix(name), label)
        html = Markup('<span class="figure" id="{}">{}</span>').format(key, drawing)
        if len(html.encode()) > self.budget.left - limits.TEXT_ROOM_BYTES or not self.budget.take(html):
            return too_large
        self._pictures[digest] = key
        self._picture_bytes += len(html.encode())
        return html


def _picture_id(digest: str) -> str:
    return f"picture-{digest[:12]}"


def _absent(label: str, why: str) -> Markup:
    return Markup('<span class="absent">{} · {}</span>').format(label, both(why))


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def _path(attempt: Attempt, name: str) -> Path | None:
    """A recorded file that lies in the attempt's own folder. A link must not carry another file to readers."""
    if not attempt.folder or (attempt.receipt and name not in attempt.receipt.files):
        return None
    path = attempt.folder / name
    return path if path.is_file() and path.resolve().is_relative_to(attempt.folder) else None


def _names(attempt: Attempt) -> list[str]:
    """Nearest the top first. Of an attempt with no receipt, only the logs."""
    if not attempt.folder:
        return []
    if not (receipt := attempt.receipt):
        return sorted(name for name, _ in walk(str(attempt.folder)) if name.endswith(".log"))
    return sorted((name for name in receipt.files if not receipt.holds_bulk(name)), key=lambda name: name.count("/"))


def _log(attempt: Attempt, names: list[str]) -> list[str]:
    """The step's own log or, if it keeps several, the last that was written to."""
    logs = {name: path.stat() for name in names if name.endswith(".log") and (path := _path(attempt, name))}
    written = [name for name, status in logs.items() if status.st_size]
    return [LOG] if LOG in written else sorted(written, key=lambda name: logs[name].st_mtime_ns)[-1:]
