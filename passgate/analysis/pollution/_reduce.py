"""Cutting a list down to the items that matter, keeping their order."""

from __future__ import annotations

from collections.abc import Callable

Items = tuple[str, ...]


def reduce(items: Items, shows: Callable[[Items], bool]) -> Items:
    """A part of `items` that still shows, and from which no one item can go.

    `items` must show, and the empty list must not. `shows` is asked some things twice, so it should remember.
    """
    return _one_minimal(_by_prefixes(_by_halves(items, shows), shows), shows)


def _by_halves(items: Items, shows: Callable[[Items], bool]) -> Items:
    """Bet on a single culprit: if one half does not show, the other is taken untried. That keeps the runs short."""
    suspects = items
    while len(suspects) > 1:
        half = len(suspects) // 2
        if shows(suspects[:half]):
            items = suspects = suspects[:half]
        else:
            suspects = suspects[half:]
    return suspects if shows(suspects) else items


def _by_prefixes(items: Items, shows: Callable[[Items], bool]) -> Items:
    """The shortest prefix that shows ends in a culprit. Keep that one, and search what precedes it for the next."""
    kept: Items = ()
    while items and not (kept and shows(kept)):
        harmless, enough = 0, len(items)
        while enough - harmless > 1:
            middle = (harmless + enough) // 2
            if shows(items[:middle] + kept):
                enough = middle
            else:
                harmless = middle
        items, kept = items[:harmless], (items[harmless], *kept)
    return kept


def without_one(items: Items) -> list[Items]:
    return [items[:index] + items[index + 1 :] for index in range(len(items))]


def _one_minimal(items: Items, shows: Callable[[Items], bool]) -> Items:
    """One test may undo another's harm, so an item that mattered among many need not matter among few."""
    while len(items) > 1 and (fewer := next(filter(shows, without_one(items)), None)):
        items = fewer
    return items
