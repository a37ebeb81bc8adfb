"""Usage: with_pydivsufsort.py INPUT

Builds the suffix array of all texts, and its array of longest common prefixes.
A tool that cuts by suffix array starts with those two, so this is less than its job.
"""

import json
import os
import sys

os.environ["OMP_NUM_THREADS"] = "1"
from pydivsufsort import divsufsort, kasai

corpus = bytearray()
with open(sys.argv[1], "rb") as lines:
    for line in lines:
        corpus += json.loads(line)["text"].encode() + b"\xff"
print(kasai(corpus, divsufsort(corpus)).max())
