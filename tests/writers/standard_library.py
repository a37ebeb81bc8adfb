"""Writes one table as Python's csv and json modules do, into the current folder.

For each file it prints the options that count it, a TAB, and the name of a file with the answer.
"""

import csv
import json
from collections import Counter
from pathlib import Path

TEXTS = [
    "plain",
    'a "b" c',
    "a,b;c",
    "tab\there",
    "two\nlines",
    "C:\\dir\\",
    "café",
    " padded ",
]
ROWS = [[index % 3, text] for index, text in enumerate(TEXTS * 4)]
DIALECTS = [
    ("", {"dialect": "excel"}),
    ("", {"dialect": "excel-tab"}),
    ("", {"dialect": "unix"}),
    ("", {"delimiter": ";", "quoting": csv.QUOTE_NONNUMERIC}),
    ("--quoting backslash", {"escapechar": "\\", "doublequote": False}),
    ("--quoting backslash", {"escapechar": "\\", "quoting": csv.QUOTE_NONE}),
]
ENCODINGS = {
    "utf-8": "",
    "utf-8-sig": "",
    "utf-16": "",
    "cp1252": "--encoding windows-1252",
}


def write_answer(name, keys):
    counts = sorted(Counter(key.encode() for key in keys).items())
    Path(name).write_bytes(
        b"".join(b"%d\t%s\n" % (count, key) for key, count in counts)
    )


def as_counted(cell):
    return str(cell).replace("\\", "\\\\").replace("\t", "\\t").replace("\n", "\\n")


write_answer("rows", ["\t".join(map(as_counted, row)) for row in ROWS])
for number, (quoting, dialect) in enumerate(DIALECTS):
    for encoding, conversion in ENCODINGS.items():
        name = f"{number}-{encoding}.csv"
        with open(name, "w", newline="", encoding=encoding) as file:
            csv.writer(file, **dialect).writerows([["id", "text"], *ROWS])
        print(f"--csv {name} {quoting} {conversion}\trows")

SCORES = [float("nan"), float("inf"), float("-inf")]
VALUES = [{"text": text, "id": key, "score": SCORES[key]} for key, text in ROWS]
COMPACT = {"sort_keys": True, "ensure_ascii": False, "separators": (",", ":")}
write_answer(
    "texts", [json.dumps(value["text"], ensure_ascii=False) for value in VALUES]
)
write_answer("values", [json.dumps(value, **COMPACT) for value in VALUES])
for name, style in {"default.jsonl": {}, "compact.jsonl": COMPACT}.items():
    Path(name).write_bytes(
        "".join(json.dumps(value, **style) + "\n" for value in VALUES).encode()
    )
    print(f"--jsonl -k text {name}\ttexts")
    print(f"--jsonl --by-value {name}\tvalues")
