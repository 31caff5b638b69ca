"""How many points a series keeps, as `--samples` sets it."""

from collections.abc import Mapping

from tfrepair._errors import TfrepairError
from tfrepair._options import one_of

Samples = int | str | Mapping[str, int | str] | None
Caps = Mapping[str, int]
ALL = 0  # as in TensorBoard's --samples_per_plugin

DEFAULTS: Mapping[str, Caps] = {
    "current": {
        "scalars": 1000,
        "histograms": 51,
        "distributions": 100,
        "images": 10,
        "audio": 10,
        "text": 100,
        "pr_curves": 100,
    },
    "legacy": {"scalars": 1000, "histograms": 50, "distributions": 500, "images": 4, "audio": 4},
}


def caps_for(layout: str, samples: Samples) -> Caps:
    """`samples` is a cap for every kind, a cap by kind, or text such as `all,images=4`."""
    if isinstance(samples, Mapping):
        pairs = list(samples.items())
    else:
        parts = [] if samples is None else str(samples).split(",")
        pairs = [(kind, cap) for kind, _, cap in (part.rpartition("=") for part in parts)]
    caps = dict(DEFAULTS[layout])
    for kind, cap in sorted(pairs, key=lambda pair: bool(pair[0])):
        if not kind:
            caps = dict.fromkeys(caps, _cap(cap))
            continue
        kind = one_of("a kind in samples", kind, [*DEFAULTS["current"], "compressedHistograms"])
        caps["distributions" if kind == "compressedHistograms" else kind] = _cap(cap)
    return caps


def _cap(given: int | str) -> int:
    text = str(given).strip().lower()
    if text == "all":
        return ALL
    if text.isdecimal() and len(text) < 19:
        return int(text)
    raise TfrepairError(
        f"samples takes a count or 'all', as in scalars=500,images=all; not {given!r}"
    )
