"""Usage: judge.py DOCUMENTS SHINGLE THRESHOLD=OUTPUT...

Compares each document with each kept one. For each output it prints how many were dropped,
how many of those are like no kept one, how many kept ones are like an earlier kept one, and
how many are like any other kept one.
"""

import json
import sys
import unicodedata
from pathlib import Path

import numpy
import regex
from scipy.sparse import csr_matrix

SCRIPTS = "Han Hiragana Katakana Bopomofo Yi Thai Lao Khmer Myanmar"
LETTER = r"[\p{L}\p{M}\p{N}]"
ALONE = "[" + "".join(rf"\p{{Script={script}}}" for script in SCRIPTS.split()) + "]"
WORD = regex.compile(rf"(?V1)\p{{S}}|[{LETTER}&&{ALONE}]|[{LETTER}--{ALONE}]+")
MINUS = regex.compile(r"(?<![A-Za-z0-9])-(?=[0-9])")
INVISIBLE = regex.compile(r"[\p{Cf}\ufe00-\ufe0f]")


def shingles(text: str, shingle: str) -> set[str]:
    visible = INVISIBLE.sub("", MINUS.sub("\N{MINUS SIGN}", text))
    words = WORD.findall(unicodedata.normalize("NFC", visible).lower())
    length, joint = int(shingle.removesuffix("c")), "" if "c" in shingle else " "
    units = words if joint else list(" ".join(words))
    starts = range(max(len(units) - length + 1, min(len(units), 1)))
    # A text without words is like its copies alone.
    return {joint.join(units[at : at + length]) for at in starts} or {f"\0{text}"}


def read(path: str, member: str) -> list[str]:
    return [json.loads(line)[member] for line in Path(path).read_bytes().splitlines()]


numbers: dict[str, int] = {}
sets = [
    [
        numbers.setdefault(shingle, len(numbers))
        for shingle in shingles(text, sys.argv[2])
    ]
    for text in read(sys.argv[1], "text")
]
sizes = numpy.array([len(members) for members in sets])
columns, ends = numpy.concatenate(sets), numpy.cumsum([0, *sizes])
holds = csr_matrix((numpy.ones(len(columns), numpy.float32), columns, ends))
# In a crowd most pairs share the common shingles, and a sparse product would be slow.
is_common = numpy.bincount(columns) > len(sets) / 20
common, rare = holds[:, is_common].toarray(), holds[:, ~is_common]

for case in sys.argv[3:]:
    threshold, output = case.split("=", 1)
    kept = numpy.array(sorted(int(number) for number in read(output, "id")))
    shared = common @ common[kept].T + (rare @ rare[kept].T).toarray()
    is_alike = shared / (sizes[:, None] + sizes[kept] - shared) >= float(threshold)
    wrong = numpy.delete(~is_alike.any(axis=1), kept)
    missed = numpy.tril(is_alike[kept], -1)
    matched = missed.any(axis=0) | missed.any(axis=1)
    print(len(wrong), wrong.sum(), missed.any(axis=1).sum(), matched.sum())
