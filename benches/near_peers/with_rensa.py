"""Usage: with_rensa.py INPUT -o OUTPUT

Keeps each document for which rensa's LSH proposes no kept one with an estimate of 0.8.
"""

import json
import re
import sys

from rensa import RMinHash, RMinHashLSH

THRESHOLD, MINIMA, BANDS = 0.8, 128, 16

index = RMinHashLSH(THRESHOLD, MINIMA, BANDS)
kept: list[RMinHash] = []
with open(sys.argv[1], "rb") as lines, open(sys.argv[3], "wb") as output:
    for line in lines:
        words = re.findall(r"[^\W_]+", json.loads(line)["text"].lower())
        runs = zip(words, words[1:], words[2:], words[3:], words[4:])
        signature = RMinHash(MINIMA, 1)
        signature.update(list(map(" ".join, runs)) or [" ".join(words)])
        candidates = (kept[number] for number in index.query(signature))
        if not any(signature.jaccard(other) >= THRESHOLD for other in candidates):
            index.insert(len(kept), signature)
            kept.append(signature)
            output.write(line)
