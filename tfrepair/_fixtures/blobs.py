"""The opaque keys of images and clips, spelled as TensorBoard's Rust loader spells them."""

import base64
import json
from typing import Any

FRONT_END = "defaultExperimentId"  # the experiment that the Time Series tab asks for


def blob_key(*parts: object, experiment: str = "") -> str:
    text = json.dumps([experiment, *parts], separators=(",", ":"))
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


def parts_of(key: str) -> list[Any]:
    """What a key holds after its experiment; nothing if it is no key."""
    try:
        parts = json.loads(base64.urlsafe_b64decode(key + "=="))
    except (ValueError, RecursionError):
        return []
    return parts[1:] if isinstance(parts, list) else []
