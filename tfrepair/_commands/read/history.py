"""What `read` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

from tfrepair._base.report import Report
from tfrepair._base.words import counted, some_of
from tfrepair._commands.read.frames import Hparams, arrow_table, long_frame, wide_frame
from tfrepair._commands.read.series import Series


@dataclass(frozen=True, eq=False, repr=False)
class History(Mapping[str, Mapping[str, Series]]):
    """A mapping of run, then tag, to a Series. `report` tells what was cut, skipped or failed.

    `hparams` gives the hyperparameters of each run, whichever tags and kinds were read.
    """

    _runs: dict[str, dict[str, Series]]
    report: Report
    hparams: Mapping[str, Hparams] = field(default_factory=dict)

    def __getitem__(self, run: str) -> Mapping[str, Series]:
        return MappingProxyType(self._runs[run])

    def __iter__(self) -> Iterator[str]:
        return iter(self._runs)

    def __len__(self) -> int:
        return len(self._runs)

    def __repr__(self) -> str:
        return f"<History of {counted(len(self), 'run')}: {some_of(self)}>"

    def to_pandas(self, *, wide: bool = False, hparams: bool = False) -> Any:
        """A `pandas.DataFrame` of the scalars: run, tag, step, wall_time and value.

        `wide` gives a row for each step of a run and a column for each tag, in place of tag and
        value. `hparams` adds a column for each hyperparameter.
        """
        return (wide_frame if wide else long_frame)(self._runs, self.hparams if hparams else {})

    def to_arrow(self) -> Any:
        """A `pyarrow.Table` of the scalars: run, tag, step, wall_time and value."""
        return arrow_table(self._runs)
