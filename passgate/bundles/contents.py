"""What a bundle takes of a run: nothing from outside the run's folder, and no secret.

A run from before secrets were masked may hold some, and any step may leave a link. The run itself is never changed.
Where the bundle must differ from it, its copy of the journal says what it holds, and is chained again.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

from passgate.bundles import layout
from passgate.engine.store import secrecy
from passgate.engine.store.history import Receipt, Replay
from passgate.engine.store.journal import chained
from passgate.engine.store.run import Run
from passgate.masking import files, mask


@dataclass(frozen=True)
class Contents:
    history: Replay
    head: str
    """The last hash of the bundle's journal."""
    members: dict[str, Path | bytes]


def contents(run: Run, sound: list[Receipt], scratch: Path) -> Contents:
    """Masked copies of files are written under `scratch`."""
    secrecy.learn_from(run.journal.entries)
    entries = [secrecy.entry_without_secrets(entry, secrecy.blank) for entry in run.journal.written]
    paths = {}
    by_shape, by_value = mask.current(), mask.current(shapes=False)
    for receipt in sound:
        entry = entries[receipt.seq - 1]
        for name in layout.kept(receipt):
            path = run.folder / str(receipt.dir) / name
            is_text = run.contains(path) and files.is_text(path)
            chosen = by_shape if is_text and files.is_for_reading(Path(name)) else by_value
            if run.contains(path) and not files.holds_secret(path, chosen):
                paths[receipt.seq, name] = path
            elif is_text:
                paths[receipt.seq, name] = copy = scratch / str(len(paths))
                with copy.open("w+b") as file:
                    file.writelines(files.pieces(path, chosen))
                    file.seek(0)
                    entry["files"] = entry["files"] | {name: hashlib.file_digest(file, "sha256").hexdigest()}
            else:  # like bulk, it is recorded and not packed
                entry["bulk"] = [*entry.get("bulk", []), name]
    history, wanted = Replay(entries), {receipt.seq for receipt in sound}
    journal, head = chained(entries)
    members: dict[str, Path | bytes] = {layout.JOURNAL: journal}
    for member, (receipt, name) in layout.members(history, [r for r in history.receipts if r.seq in wanted]).items():
        members[member] = paths[receipt.seq, name]
    return Contents(history, head, members)
