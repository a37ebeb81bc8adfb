"""Usage: judge.py DOCUMENTS THRESHOLD=OUTPUT...

Compares all pairs of documents. For each output it prints how many were dropped, how many
of those are like no kept one, and how many kept ones are like an earlier kept one.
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


def shingles(text: str) -> set[str]:
    visible = INVISIBLE.sub("", MINUS.sub("\N{MINUS SIGN}", text))
    words = WORD.findall(unicodedata.normalize("NFC", visible).lower())
    starts = range(max(len(words) - 4, min(len(words), 1)))
    # A text without words is like its copies alone.
    return {" ".join(words[at : at + 5]) for at in starts} or {f"\0{text}"}


def read(path: str, member: str) -> list[str]:
    return [json.loads(line)[member] for line in Path(path).read_bytes().splitlines()]


numbers: dict[str, int] = {}
sets = [
    [numbers.setdefault(shingle, len(numbers)) for shingle in shingles(text)]
    for text in read(sys.argv[1], "text")
]
sizes = numpy.array([len(members) for members in sets])
columns, ends = numpy.concatenate(sets), numpy.cumsum([0, *sizes])
holds = csr_matrix((numpy.ones(len(columns)), columns, ends))
shared = (holds @ holds.T).toarray()
similarity = shared / (sizes[:, None] + sizes - shared)

for case in sys.argv[2:]:
    threshold, output = case.split("=", 1)
    is_kept = numpy.zeros(len(sets), bool)
    is_kept[[int(number) for number in read(output, "id")]] = True
    is_like_kept = (similarity >= float(threshold)) & is_kept
    wrong = ~is_kept & ~is_like_kept.any(axis=1)
    missed = is_kept & numpy.tril(is_like_kept, -1).any(axis=1)
    print((~is_kept).sum(), wrong.sum(), missed.sum())
