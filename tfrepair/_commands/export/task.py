"""What a worker does for one run: a single pass over its surviving data feeds every table."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np

from tfrepair._base.report import Finding
from tfrepair._base.workers import Work
from tfrepair._commands.export.folder import RunFolder
from tfrepair._commands.export.hparams import Session
from tfrepair._commands.export.scalars import ScalarStats, write_wide
from tfrepair._commands.export.summaries import add_chunk, source_of, summary_tables
from tfrepair._format.values import MalformedValue
from tfrepair._history import RunPlan
from tfrepair._series.hparams import hparams_of
from tfrepair._series.numbers import Scalars
from tfrepair._series.selection import Contents, Selection
from tfrepair._series.tables.table import Label
from tfrepair._storage.output.base import Sink


@dataclass
class Exported:
    """The files of a run and of those split off it, and their shares of the tables for all runs."""

    files: list[str]
    findings: list[Finding] = field(default_factory=list)
    sessions: list[Session] = field(default_factory=list)
    long: list[Contents] = field(default_factory=list)
    types: int = 0  # of its scalars, joined
    matched: bool = False


@dataclass(frozen=True)
class ExportRun:
    sink: Sink
    format: str
    selection: Selection
    long: bool
    in_the_way: tuple[str, ...]

    def __call__(self, plan: RunPlan, work: Work) -> Exported:
        kinds = self.selection.kinds
        sources = {source_of(kind) for kind in kinds} | (
            {"scalars"} if "hparams" in kinds else set()
        )
        with self.sink.unit() as unit:
            done = Exported(unit.names)
            for output in plan.outputs:
                contents = Contents(output, self.selection._replace(kinds=frozenset(sources)))
                with ExitStack() as stack:
                    folder = RunFolder(output.name, unit, stack, self.format, self.in_the_way)
                    self._export(contents, folder, done, work)
                done.findings += contents.findings(plan)
                done.matched |= contents.matched
        return done

    def _export(self, contents: Contents, folder: RunFolder, done: Exported, work: Work) -> None:
        kinds = self.selection.kinds
        tables = list(summary_tables(contents, kinds, folder))
        stats = ScalarStats(contents.tags("scalars"))
        hparams: dict[str, Label] = {}

        def scalars() -> Iterator[Scalars]:
            for chunk in contents.chunks(work):
                add_chunk(chunk, contents, tables)
                for point in contents.values("hparams", chunk):
                    try:  # as in TensorBoard, the first setting holds
                        hparams.update(hparams_of(point.value) | hparams)
                    except MalformedValue as error:
                        contents.leave_out(point, error)
                points = contents.scalars(chunk)
                stats.add(points)
                yield points

        has_scalars = "scalars" in kinds and bool(stats.tags)
        if has_scalars and not self.long:
            write_wide(scalars(), stats, folder)
        else:
            for _ in scalars():
                pass
        for table in tables:
            table.flush()
        if has_scalars and self.long:
            done.long.append(contents)
            done.types |= int(np.bitwise_or.reduce(stats.types))
        if "hparams" in kinds:
            done.sessions.append(Session(contents.output.name, hparams, stats.tags, stats.last))
