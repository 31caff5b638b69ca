"""Writes the fuzzer's first inputs from the corpus: `python tests/fuzz/seeds.py FOLDER`."""

import sys
from pathlib import Path

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for number, path in enumerate(sorted(Path(__file__).parents[1].glob("corpus/**/*tfevents*"))):
    data, at, payloads = path.read_bytes()[:3000], 0, b""
    while at < len(data):
        length = int.from_bytes(data[at : at + 8], "little")
        if length < 256:
            payloads += bytes([length]) + data[at + 12 : at + 12 + length]
        at += length + 16
    (folder / f"records-{number}").write_bytes(data)
    (folder / f"payloads-{number}").write_bytes(payloads)
