"""A project's own say on the findings: which to leave out, which to fail on, which tags to need."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from tfrepair._base.errors import TfrepairError
from tfrepair._base.options import as_tuple, matches_any
from tfrepair._base.report import SEVERITIES, Finding, finding
from tfrepair._base.words import quoted, some_of
from tfrepair._format.kinds import spell
from tfrepair._history import RunPlan


def suggestion(given: str, known: Collection[str]) -> str:
    """What to add to a message about a word that is not known."""
    from difflib import get_close_matches

    close = get_close_matches(given, known, 1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(sorted(known))}"


def _finding_ids(given: str | Iterable[str] | None) -> frozenset[str]:
    """Each item may list several ids, with commas or spaces between them."""
    words = [word for item in as_tuple(given) for word in item.replace(",", " ").split()]
    ids = {word.lower().replace("_", "-"): word for word in words}
    for id, word in ids.items():
        if id not in SEVERITIES:
            raise TfrepairError(f"{quoted(word)} is no finding's id; {suggestion(id, SEVERITIES)}")
    return frozenset(ids)


def checked_ids(
    ignore: str | Iterable[str] | None, error: str | Iterable[str] | None
) -> tuple[frozenset[str], frozenset[str]]:
    ignored, errors = _finding_ids(ignore), _finding_ids(error)
    if "run-failed" in ignored:
        raise TfrepairError(
            "'run-failed' cannot be ignored, since such a run was not checked; "
            "choose the other runs with --run"
        )
    if both := ignored & errors:
        raise TfrepairError(f"{some_of(sorted(both))} cannot be both ignored and an error")
    return ignored, errors


def regrade(
    findings: Iterable[Finding], ignored: Collection[str], errors: Collection[str]
) -> tuple[Finding, ...]:
    return tuple(
        replace(found, severity="error") if found.id in errors else found
        for found in findings
        if found.id not in ignored
    )


def missing_tags(plan: RunPlan, globs: Sequence[str]) -> Iterator[Finding]:
    tags = {spell(tag): None for segment in plan.state.segments for tag in segment.logged}
    for glob in globs:
        if glob not in tags and not any(matches_any(tag, [glob]) for tag in tags):
            logged = f"it has {some_of(tags)}" if tags else "it has no tags at all"
            message = f"the run logged no tag that matches the required {quoted(glob)}; {logged}"
            yield finding("missing-tag", message, path=plan.run.path, run=plan.run.name, tag=glob)
