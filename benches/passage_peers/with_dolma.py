"""Usage: with_dolma.py line|WORDS INPUT -o OUTPUT

Marks repeated lines with dolma's Rust library, on one thread. With a number of words, it
marks the lines all of whose runs of so many words repeat. The output has the marks only.
"""

import importlib.machinery
import importlib.util
import json
import sys
from pathlib import Path

passage, source, output = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[4])

# The package's own __init__ imports taggers that need many other packages.
package = importlib.util.find_spec("dolma")
assert package and package.submodule_search_locations
folders = package.submodule_search_locations
spec = importlib.machinery.PathFinder.find_spec("dolma", folders)
assert spec
library = importlib.util.module_from_spec(spec)

documents = Path("documents").absolute()
documents.mkdir()
(documents / "input.jsonl").symlink_to(source)
runs = None
if passage != "line":
    runs = {"ngram_length": int(passage), "stride": 1, "overlap_threshold": 1.0}
bytes_per_entry = 30 if passage == "line" else 6
config = {
    "documents": [str(documents / "input.jsonl")],
    "work_dir": {"input": "work", "output": "work"},
    "dedupe": {
        "name": "marks",
        "paragraphs": {"attribute_name": "repeats", "by_ngram": runs},
        "skip_empty": True,
    },
    "bloom_filter": {
        "file": "filter",
        "read_only": False,
        "size_in_bytes": 0,
        "estimated_doc_count": source.stat().st_size // bytes_per_entry + 1,
        "desired_false_positive_rate": 1e-4,
    },
    "processes": 1,
}
library.deduper_entrypoint(json.dumps(config))
Path("attributes/marks/input.jsonl").rename(output)
