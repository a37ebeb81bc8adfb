"""Usage: decontaminate.py ITEMS INPUT -o OUTPUT

Drops the documents that share a run of words with an item, by datatrove's defaults.
"""

import json
import sys
from pathlib import Path

import numpy
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.decont import NGramsDecontFilter
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils.text import ngrams, simplify_text

items, source = Path(sys.argv[1]), Path(sys.argv[2])
output, index = Path(sys.argv[4]).absolute(), Path("index").absolute()
index.mkdir()
finder = NGramsDecontFilter(str(index))
config = finder.config

# datatrove's own indexer needs lighteval, so the same hashes are made here.
hashes: set[int] = set()
for line in items.read_text().splitlines():
    text = simplify_text(json.loads(line)["text"], config.norm_config)
    runs = ngrams(finder.tokenizer.word_tokenize(text), config.n_grams)
    hashes.update(finder.hash_func(" ".join(run)) for run in runs)
stored = numpy.array(list(hashes), dtype=config.hash_config.np_descr)
stored.tofile(index / "items.index.hashes")

reader = JsonlReader(str(source.parent), glob_pattern=source.name, add_file_path=False)
writer = JsonlWriter(str(output.parent), output.name, compression=None)
LocalPipelineExecutor([reader, finder, writer]).run()
