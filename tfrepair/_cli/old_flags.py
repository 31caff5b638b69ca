"""Accepts booleans as `serialize_tensorboard` spelled them, which typer cannot declare."""

from collections.abc import Sequence

_PURGE, _OVERWRITE = "--purge_orphaned_data", "--overwrite"
_TRUTH = dict.fromkeys(("true", "t", "yes", "1"), True) | dict.fromkeys(
    ("false", "f", "no", "0"), False
)


def truth_of(word: str) -> bool | None:
    return _TRUTH.get(word.lower())


def modernise(arguments: Sequence[str]) -> list[str]:
    """Rewrite `--flag`, `--noflag`, `--flag=BOOL` and `--flag BOOL` for those two flags."""
    rest, rewritten = list(reversed(arguments)), []
    while rest and rest[-1] != "--":
        word = rest.pop()
        name, has_value, value = word.partition("=")
        flag = name.replace("--no", "--", 1)
        truth = truth_of(value) if has_value else flag == name
        if flag not in (_PURGE, _OVERWRITE) or truth is None:
            rewritten.append(word)
            continue
        # After --overwrite, `0` or `t` is more likely the name of a folder.
        if word == flag and rest and (flag == _PURGE or rest[-1] in ("True", "False")):
            truth = bool(truth_of(rest.pop())) if truth_of(rest[-1]) is not None else truth
        rewritten += [f"{_PURGE}={truth}"] if flag == _PURGE else [_OVERWRITE] * truth
    return rewritten + rest[::-1]
