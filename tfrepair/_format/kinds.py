"""What a series is, whichever way it is encoded, and how its tag is spelled."""

from tfrepair._format.batch import Form, Tallies, Tally

_BY_PLUGIN = {
    b"scalars": "scalars",
    b"histograms": "histograms",
    b"images": "images",
    b"audio": "audio",
    b"text": "text",
    b"pr_curves": "pr_curves",
    b"hparams": "hparams",
    b"graph_keras_model": "graphs",
    b"graph_run_metadata_graph": "graphs",
    b"graphs": "graphs",
    b"graph_run_metadata": "run_metadata",
    b"graph_tagged_run_metadata": "run_metadata",
}
_BY_FORM = {
    Form.SIMPLE: "scalars",
    Form.HISTOGRAM: "histograms",
    Form.IMAGE: "images",
    Form.AUDIO: "audio",
}
_ONLY_SIMPLE = 1 << Form.SIMPLE

KINDS = (*dict.fromkeys(_BY_PLUGIN.values()), "other")


def kind_of(tag: bytes, tally: Tally) -> str:
    """One of `KINDS`. The first metadata of a tag holds for all of its values."""
    if tally.forms == _ONLY_SIMPLE and not tally.plugin:
        return "scalars"
    if tally.plugin in _BY_PLUGIN:
        return _BY_PLUGIN[tally.plugin]
    if tag.startswith(b"_hparams_/"):
        return "hparams"
    for form, kind in _BY_FORM.items():
        if tally.forms >> form & 1:
            return kind
    return "scalars" if tally.forms == 1 << Form.SCALAR_TENSOR and not tally.plugin else "other"


def is_timeless(tag: bytes, tally: Tally) -> bool:
    """Whether the series describes the job rather than a step of it, and so is never an orphan."""
    return kind_of(tag, tally) in ("hparams", "graphs") or tally.plugin == b"custom_scalars"


def stepped_tags(tallies: Tallies) -> set[bytes]:
    """The tags whose values can be orphans."""
    return {tag for tag, tally in tallies.items() if not is_timeless(tag, tally)}


def spell(tag: bytes) -> str:
    r"""The tag as text, with any byte that is not UTF-8 as `\xNN`."""
    return tag.decode(errors="backslashreplace")
