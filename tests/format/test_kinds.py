"""A value's kind."""

import pytest
from support.logs import scalar

from tfrepair._format.batch import Form
from tfrepair._format.kinds import KINDS, kinds_of
from tfrepair._format.scanner import scan_whole

((_, BATCH),) = scan_whole(scalar("a", 1))
TALLY = BATCH.tallies()[b"a"]


def bits(*forms):
    return sum(1 << form for form in forms)


@pytest.mark.parametrize(
    ("plugin", "expected"),
    [
        (b"", {"scalars": [Form.SIMPLE], "histograms": [Form.HISTOGRAM]}),
        (b"", {"scalars": [Form.SIMPLE, Form.SCALAR_TENSOR], "other": [Form.NO_VALUE]}),
        (b"", {"other": [Form.SCALAR_TENSOR, Form.TENSOR]}),
        (b"text", {"text": [Form.TENSOR], "scalars": [Form.SIMPLE]}),
        (b"images", {"images": [Form.TENSOR, Form.IMAGE]}),
        (b"hparams", {"hparams": [Form.NO_VALUE, Form.SCALAR_TENSOR]}),
        (b"mesh", {"other": [Form.SCALAR_TENSOR]}),
    ],
)
def test_old_forms_tell_their_own_kind_and_tensors_follow_the_metadata(plugin, expected):
    forms = {kind: bits(*forms) for kind, forms in expected.items()}
    tally = TALLY._replace(forms=sum(forms.values()), plugin=plugin)
    assert list(kinds_of(b"a", tally).items()) == list(forms.items())


@pytest.mark.parametrize("plugin", [b"", b"scalars", b"hparams", b"mesh"])
def test_every_value_has_exactly_one_kind(plugin):
    for forms in range(1, 1 << Form.EMPTY):
        kinds = kinds_of(b"a", TALLY._replace(forms=forms, plugin=plugin))
        assert sum(kinds.values()) == forms
        assert sum(map(int.bit_count, kinds.values())) == forms.bit_count()
        assert kinds.keys() <= set(KINDS)
