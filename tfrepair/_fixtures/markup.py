"""Markdown from a log as HTML that is safe to put in a page."""

import html
import re
import threading
from functools import lru_cache
from typing import Any

from numpy.typing import NDArray

MAX_MARKDOWN = 1_000_000  # characters; longer text is shown as it is
_TAGS = {
    *("p", "br", "hr", "pre", "code", "blockquote", "strong", "em", "a", "img", "ul", "ol", "li"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "table", "thead", "tbody", "tr", "th", "td"),
}
_ATTRIBUTES = {"a": {"href", "title"}, "img": {"src", "title", "alt"}}
_NO_TAG = re.compile(rf"<(?!!--|/?(?:{'|'.join(sorted(_TAGS))})(?:>|[\s/][^<>]*>))", re.IGNORECASE)
_QUOTE, _LESS = "\ufdd0", "\ufdd1"  # noncharacters, which stand in for others
# Markdown searches the rest of the text for the end of each of these, which takes quadratic time.
_UNCLOSED_TAG = re.compile(r"<(?![^<>]*>)")
_MAX_UNCLOSED_LINKS = 20

_local = threading.local()


def _sanitised(unsafe: str) -> str:
    import nh3

    # nh3 would drop other tags, but text such as `<unk>` must stay readable. It would also
    # decode `&quot;`, which TensorBoard keeps.
    shown = _NO_TAG.sub("&lt;", unsafe).replace(_QUOTE, "").replace("&quot;", _QUOTE)
    clean = nh3.clean(
        shown,
        tags=_TAGS,
        attributes=_ATTRIBUTES,
        link_rel=None,
        url_schemes={"http", "https", "mailto"},
    )
    return clean.replace(_QUOTE, "&quot;")


def _rendered(source: str) -> str:
    source = source.replace("\0", "")
    unclosed_links = source.count("](") - source.count(")")
    if len(source) <= MAX_MARKDOWN and unclosed_links <= _MAX_UNCLOSED_LINKS:
        if not hasattr(_local, "markdown"):
            from markdown import Markdown

            _local.markdown = Markdown(extensions=["tables", "fenced_code"])
        try:
            rendered: str = _local.markdown.reset().convert(_UNCLOSED_TAG.sub(_LESS, source))
            return rendered.replace(_LESS, "&lt;")
        except (RecursionError, AssertionError):  # deep nesting, or markup that its parser rejects
            del _local.markdown
    return f"<pre>{html.escape(source)}</pre>"


@lru_cache(maxsize=1024)
def description_html(source: str) -> str:
    return _sanitised(_rendered(source)) if source else ""


def text_html(texts: NDArray[Any], markdown: bool) -> str:
    """One string, or a table of them."""
    render = _rendered if markdown else str
    if not texts.ndim:
        return _sanitised(render(texts.item()))
    note = ""
    if texts.ndim > 2:
        note = f"<p><strong>Warning:</strong> this is one slice of {texts.ndim} dimensions.</p>"
        texts = texts[(0,) * (texts.ndim - 2)] if texts.size else texts.reshape(0, 0)
    rows = texts if texts.ndim == 2 else texts.reshape(len(texts), 1)
    cells = ("".join(f"<td>{render(text)}</td>\n" for text in row) for row in rows if row.size)
    body = "".join(f"<tr>\n{row}</tr>\n" for row in cells)
    return _sanitised(f"{note}<table>\n<tbody>\n{body}</tbody>\n</table>")
