"""The edits that were asked for, checked and parsed."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tfrepair._base.errors import TfrepairError
from tfrepair._base.options import matches_any, one_of
from tfrepair._base.words import quoted
from tfrepair._format.batch import MAX_STEP, MIN_STEP
from tfrepair._format.kinds import KINDS

ALL_STEPS = (MIN_STEP, MAX_STEP)
_KIND_SPELLINGS = {kind.removesuffix("s"): kind for kind in KINDS} | {kind: kind for kind in KINDS}
_SEPARATOR = re.compile(r"(?<!\\)=")


class Rename(NamedTuple):
    """`OLD=NEW`, each as the pieces between its stars."""

    text: str
    old: list[str]
    new: list[str]

    def apply(self, tag: str) -> str | None:
        """The new tag, or None if it does not match. A star takes as little as it can."""
        if len(self.old) == 1:
            return "*".join(self.new) if tag == self.old[0] else None
        head, *middle, tail = self.old
        if not tag.startswith(head) or not tag[len(head) :].endswith(tail):
            return None
        rest, taken = tag[len(head) : len(tag) - len(tail)], []
        for piece in middle:
            if (at := rest.find(piece)) < 0:
                return None
            taken.append(rest[:at])
            rest = rest[at + len(piece) :]
        filled = zip([*taken, rest], self.new[1:], strict=False)
        return self.new[0] + "".join(star + piece for star, piece in filled)


class Edits(NamedTuple):
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    drop_kinds: tuple[str, ...] = ()
    stitch: bool = False
    steps: tuple[int, int] = ALL_STEPS  # both ends are kept
    thin: int = 1
    shift: int = 0
    renames: tuple[Rename, ...] = ()

    def drops(self, tag: str, kind: str) -> bool:
        if kind in self.drop_kinds or matches_any(tag, self.drop):
            return True
        return bool(self.keep) and not matches_any(tag, self.keep)

    def new_name(self, tag: str) -> str:
        """The first rule that matches decides, so two tags can swap their names."""
        names = (rename.apply(tag) for rename in self.renames)
        return next((name for name in names if name is not None), tag)


def edits(
    *,
    drop: Iterable[str] = (),
    keep: Iterable[str] = (),
    drop_kinds: Iterable[str] = (),
    stitch: bool = False,
    steps: str | None = None,
    thin: int = 1,
    shift: int = 0,
    renames: Iterable[str] = (),
) -> Edits:
    if thin < 1:
        raise TfrepairError(f"--thin must be at least 1, not {thin}")
    kinds = tuple(_kind(word) for listed in drop_kinds for word in listed.split(","))
    kept = ALL_STEPS if steps is None else _step_range(steps)
    return Edits(
        tuple(drop), tuple(keep), kinds, stitch, kept, thin, shift, tuple(map(_rename, renames))
    )


def _kind(word: str) -> str:
    spelled = word.strip().lower().replace("-", "_")
    return _KIND_SPELLINGS.get(spelled) or one_of("--drop-kind", word, KINDS)


def _step_range(text: str) -> tuple[int, int]:
    try:
        low, high = (
            int(end) if end.strip() else default
            for end, default in zip(text.split(":"), ALL_STEPS, strict=True)
        )
    except ValueError:
        raise TfrepairError(
            f"--steps takes whole numbers as A:B, A: or :B, not {quoted(text)}"
        ) from None
    if low > high:
        raise TfrepairError(f"--steps {text} would keep nothing, since {low:,} is past {high:,}")
    return low, high


def _rename(text: str) -> Rename:
    sides: Sequence[str] = [side.replace("\\=", "=") for side in _SEPARATOR.split(text)]
    if len(sides) != 2 or not all(sides):
        raise TfrepairError(
            f"--rename takes OLD=NEW, not {quoted(text)}; write an = that is part of a tag as \\="
        )
    try:
        text.encode()
    except UnicodeEncodeError:
        raise TfrepairError(f"--rename {quoted(text)} is not UTF-8, as every tag must be") from None
    old, new = (side.split("*") for side in sides)
    if len(new) > len(old):
        raise TfrepairError(f"--rename {quoted(text)}: NEW has a * for which OLD has none")
    return Rename(text, old, new)
