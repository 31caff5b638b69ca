"""The hyperparameters that a run logged."""

from typing import Any

from tfrepair._format.hparams import hparams_data_of, setting_of
from tfrepair._series.tables.table import Label


def hparams_of(value: Any) -> dict[str, Label]:
    """What an hparams summary sets, by name. Raises MalformedValue."""
    settings = hparams_data_of(value).session_start_info.hparams
    return {name: setting_of(settings[name]) for name in sorted(settings)}
