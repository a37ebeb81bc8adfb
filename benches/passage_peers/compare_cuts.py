"""Usage: compare_cuts.py INPUT AUDIT MARKS

Prints how many bytes dupmill's AUDIT cuts, how many only dolma's MARKS have, and how
many only the audit has. White space does not count.
"""

import json
import sys
from pathlib import Path

import numpy

source, audit, marks = (Path(name).read_bytes().splitlines() for name in sys.argv[1:])
cuts = {line["line"]: line["cuts"] for line in map(json.loads, audit)}
totals = numpy.zeros(3, dtype=int)
for number, (record, marked) in enumerate(zip(source, marks, strict=True), 1):
    text = numpy.frombuffer(json.loads(record)["text"].encode(), dtype="u1")
    # dolma counts characters.
    offsets = numpy.append(numpy.flatnonzero(text & 0xC0 != 0x80), len(text))
    ours, theirs = numpy.zeros((2, len(text)), dtype=bool)
    for cut in cuts.get(number, []):
        ours[cut["start"] : cut["end"]] = True
    for start, end, _ in json.loads(marked)["attributes"]["repeats"]:
        theirs[offsets[start] : offsets[min(end, len(offsets) - 1)]] = True
    parts = (ours, theirs & ~ours, ours & ~theirs)
    totals += [numpy.count_nonzero(part & (text > 32)) for part in parts]
print(*totals)
