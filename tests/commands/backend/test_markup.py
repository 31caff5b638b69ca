"""Long text is rendered by another Markdown library than short text, and must look the same."""

import numpy as np
import pytest

from tfrepair._commands.backend.fixtures import markup

PADDING = "\n\n" + "word " * 3000


def shown(text):
    return markup.text_html(np.array(text, object), True)


@pytest.mark.parametrize(
    "text",
    [
        "# Title\n\nSome *stress*, **bold** and `a < b`.",
        "- one\n- two\n\ntext\n\n1. first\n2. second",
        "| a | b |\n|---|---|\n| 1 | 2 |",
        "```\nif a < b: pass\n```",
        "[link](https://example.com)",
        "<s> the <unk> sat </s><pad><pad>",
        "<script>alert(1)</script>",
        "line  \nbreak<br>another",
        r"C:\\logs\*",
    ],
)
def test_long_text_looks_as_short_text_does(text):
    def words(page):
        return page.replace("<p>", " ").replace("</p>", " ").split()

    assert words(shown(text + PADDING)) == words(shown(text)) + ["word"] * 3000


@pytest.mark.parametrize("unit", ["<pad>", "\\", "[a](", "`a``", "<"])
def test_text_that_is_slow_in_tensorboards_library_does_not_reach_it(unit, monkeypatch):
    monkeypatch.setattr(markup, "_as_tensorboard", pytest.fail)
    page = shown(unit * 12_000)
    assert page.startswith("<p>") and len(page) >= 6000 and "<pad>" not in page


def test_text_past_the_limit_is_shown_plain():
    assert shown("*a* " * markup.MAX_MARKDOWN).startswith("<pre>*a* *a*")
