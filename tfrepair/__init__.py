"""Check, repair and convert TensorBoard event logs. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tfrepair._check import check
    from tfrepair._errors import DamageError, TfrepairError
    from tfrepair._event_reader import EventReader
    from tfrepair._event_writer import EventWriter
    from tfrepair._export.run import export
    from tfrepair._fixtures.write import write_fixtures
    from tfrepair._read import History, Series, read
    from tfrepair._repair import repair
    from tfrepair._report import Cut, Finding, Report, RunReport

__version__ = "0.1.0"
__all__ = [
    "Cut",
    "DamageError",
    "EventReader",
    "EventWriter",
    "Finding",
    "History",
    "Report",
    "RunReport",
    "Series",
    "TfrepairError",
    "check",
    "export",
    "read",
    "repair",
    "write_fixtures",
]

# Each name is imported on first use, so that no command pays for another's libraries.
_MODULES = {
    "_check": ("check",),
    "_errors": ("DamageError", "TfrepairError"),
    "_event_reader": ("EventReader",),
    "_event_writer": ("EventWriter",),
    "_export.run": ("export",),
    "_fixtures.write": ("write_fixtures",),
    "_read": ("History", "Series", "read"),
    "_repair": ("repair",),
    "_report": ("Cut", "Finding", "Report", "RunReport"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
