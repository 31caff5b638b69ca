"""Which encoding a text log is in, spelled out so that its lines can be written back in it."""

import codecs
import math
import re
from typing import NamedTuple

from charset_normalizer import CharsetMatch, from_bytes

from tfrepair._base.errors import TfrepairError
from tfrepair._base.words import quoted

# More choices make more wrong guesses. Python and Excel write cp1252 on Windows, and latin_1 has
# a character for every byte, so that one line of junk does not cost the whole file.
_NARROW = ["ascii", "utf_8", "cp1252", "latin_1"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]  # in which every digit has a zero byte
# One bad byte rules an encoding out, and a torn row must not. So the sample ends before the second
# word that is not ASCII. It is taken four bytes at a time, the widest unit of any encoding.
_SAMPLE = re.compile(
    rb"""(?:[\0-\x7f]{4})*
    (?: (?=[\0-\x7f]{,3}\Z) | (?![\0-\x7f]{4}) (?:.{4})+? (?:[\0-\x7f]{4})+ )""",
    re.DOTALL | re.VERBOSE,
)


class Encoding(NamedTuple):
    codec: str  # with its byte order
    bom: bytes  # the byte-order mark, if the file has one

    @property
    def errors(self) -> str:
        """The handler that gives bad bytes back unchanged, where the codec has one."""
        return "replace" if self.codec.startswith(("utf-16", "utf-32")) else "surrogateescape"

    def decode(self, data: bytes) -> str:
        return data[len(self.bom) :].decode(self.codec, self.errors)


def encoding_of(head: bytes, named: str | None) -> Encoding:
    """The encoding of a file that begins so, unless it is `named`. UnicodeError if none fits."""
    codec = _codec_named(named) if named else _likeliest(head)
    if codec in ("utf-16", "utf-32"):
        codec += "-be" if head.startswith("\ufeff".encode(f"{codec}-be")) else "-le"
    bom = "\ufeff".encode(codec) if codec.startswith("utf") else b""
    return Encoding(codec, bom if head.startswith(bom) else b"")


def _likeliest(head: bytes) -> str:
    # The library looks for prose: it takes digits and signs for noise, and would read a lone `Δ`
    # in UTF-8 as cp1252. So it only says which encodings fit, and its scores are not used.
    sample = _SAMPLE.match(head)
    matches = from_bytes(
        sample[0] if sample else head,
        cp_isolation=_NARROW + _WIDE if b"\0" in head else _NARROW,
        steps=1,
        chunk_size=64,
        threshold=math.inf,
    )
    if not matches:
        raise UnicodeError("it is no text in a usual encoding; if it is text, give --encoding")
    return _codec_named(min(matches, key=_oddness).encoding)


def _oddness(match: CharsetMatch) -> tuple[bool, float, bool]:
    """Read rightly, a log begins with no zeros and is mostly ASCII."""
    text = str(match).rstrip("\0")  # a crash can leave zeros at the end
    plain = len(text.encode("ascii", "ignore")) - text.count("\0")
    return "\0" in text[:32], -plain / max(len(text), 1), match.encoding == "latin_1"


def _codec_named(name: str) -> str:
    try:
        codec = codecs.lookup(name).name.removesuffix("-sig")
        # Lines are found by the byte of their end, which rules out EBCDIC and the like.
        if "\n".encode(codec, "replace").strip(b"\0\xfe\xff") == b"\n":
            return "utf-8" if codec == "ascii" else codec  # the rest of the file may hold more
    except (LookupError, ValueError):
        pass
    raise TfrepairError(f"--encoding takes a name such as utf-8 or cp1251, not {quoted(name)}")
