"""Reads the text files that tell TensorBoard's projector where its data lies."""

import os
from typing import Any, NamedTuple

from google.protobuf import text_format

from tfrepair._format.declare import declare

# Only the fields that hold paths, and as bytes, since a path need not be UTF-8.
_MESSAGES = declare(
    "tfrepair.projector",
    {
        "Sprite": ["1 image_path bytes"],
        "Embedding": [
            "2 metadata_path bytes",
            "3 bookmarks_path bytes",
            "5 sprite Sprite",
            "6 tensor_path bytes",
        ],
        "Config": ["1 model_checkpoint_path bytes", "2 embeddings Embedding[]"],
    },
)


class NamedPaths(NamedTuple):
    checkpoint: str  # what the names of its files begin with; empty if none is named
    files: list[str]  # tensors, labels, bookmarks and sprites


def paths_in(text: bytes) -> NamedPaths:
    """What `projector_config.pbtxt` names, or a `checkpoint` file, which shares its first field.

    Raises ValueError if it does not parse.
    """
    config: Any = _MESSAGES["Config"]()
    try:
        text_format.Merge(text.decode("utf-8-sig"), config, allow_unknown_field=True)
    except (text_format.ParseError, RecursionError) as error:
        raise ValueError(str(error)) from None
    files = (
        os.fsdecode(path)
        for each in config.embeddings
        for path in (
            each.tensor_path,
            each.metadata_path,
            each.bookmarks_path,
            each.sprite.image_path,
        )
        if path
    )
    return NamedPaths(os.fsdecode(config.model_checkpoint_path), list(dict.fromkeys(files)))
