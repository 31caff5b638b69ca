"""The `resumed-elsewhere` findings: which runs look like one job, and what to do about it."""

from collections.abc import Sequence

from tfrepair._base.report import Finding, finding
from tfrepair._base.words import counted, quoted, some_of
from tfrepair._format.kinds import spell
from tfrepair._history.jobs.fit import Fit
from tfrepair._history.jobs.grouping import Doubt, Job
from tfrepair._history.jobs.launches import Launch

_MAX_NAMED = 8


def about_job(job: Job) -> Finding:
    fit = job.resumes[0]
    name = fit.curves[0]
    message = (
        f"{counted(len(job.launches), 'folder')} look like one resumed job "
        f"({_listed(job.launches)}): {quoted(spell(name[1]))} reaches step "
        f"{fit.old.curves[name].high:,} in the first, and goes on from step "
        f"{fit.new.curves[name].first:,}; --join makes them one run, without its orphans"
    )
    return _on(job.resumes[-1], message, len(job.launches))


def about_doubt(doubt: Doubt) -> Finding:
    fit = doubt.fits[-1] if doubt.cause == "fork" else doubt.fits[0]
    step = f"step {fit.new.curves[fit.curves[0]].first:,}"
    olds = _listed([each.old for each in doubt.fits])
    news = _listed([each.new for each in doubt.fits])
    cause = {
        "rivals": f"it begins at {step}, and could have resumed any of {olds}",
        "values": f"it begins at {step} and could have resumed {olds}, but its values jump there",
        "tail": f"it begins at {step} and could have resumed {olds}, but would undo most of that",
        "fork": f"{news} each go on from {_listed([fit.old])}, as a fork",
    }[doubt.cause]
    message = f"{cause}, so --join leaves them apart; `tfrepair merge` joins those that you name"
    return _on(fit, message, len(doubt.fits) + 1)


def _listed(launches: Sequence[Launch]) -> str:
    return some_of([each.path if each.name == "." else each.name for each in launches], _MAX_NAMED)


def _on(fit: Fit, message: str, count: int) -> Finding:
    part, tag = fit.curves[0]
    run = fit.new.parts[part].run
    return finding(
        "resumed-elsewhere", message, path=run.path, run=run.name, tag=spell(tag), count=count
    )
