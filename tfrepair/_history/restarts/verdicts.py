"""What the rule concludes about a run's attempts."""

from typing import Literal, NamedTuple

from tfrepair._history.restarts.attempts import Attempt
from tfrepair._history.restarts.evidence import Evidence
from tfrepair._history.restarts.history import History

NO_EVIDENCE = Evidence((), (), False, None, {})


class Ruling(NamedTuple):
    """The verdict on one attempt, with what it rests on."""

    verdict: Literal["first", "resume", "rerun", "side"]
    evidence: Evidence = NO_EVIDENCE
    is_sure: bool = True
    step: int | None = None  # at which a resume takes up the main curve


class Rerun(NamedTuple):
    attempt: Attempt
    tag: bytes
    ends: int  # the generation that it replaces


class Verdicts(NamedTuple):
    rulings: dict[Attempt, Ruling]
    histories: list[History]
    reruns: list[Rerun]
    generations: dict[Attempt, int]  # the attempts of one generation share a run
    current: int  # the generation that stays in the run
    resets: dict[Attempt, set[bytes]]  # counters that started over while the job carried on
