"""Usage: with_datatrove.py [--index FOLDER] INPUT -o OUTPUT

Runs the four stages of datatrove's MinHash with their defaults, in this process.
With --index it also drops what the index in FOLDER matches, and adds the rest to that index.
"""

import sys
from pathlib import Path

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter

words = sys.argv[1:]
index = words[1] if words[0] == "--index" else None
source, output = Path(words[-3]), Path(words[-1]).absolute()
reader = JsonlReader(str(source.parent), glob_pattern=source.name, add_file_path=False)
writer = JsonlWriter(str(output.parent), output.name, compression=None)
buckets = minhash.MinhashConfig().num_buckets
matcher = minhash.MinhashDedupBuckets(
    "signatures",
    "pairs",
    index_folder=index,
    only_dedup_in_index=False,
    create_index_name=source.stem if index else None,
)

for pipeline, tasks in [
    ([reader, minhash.MinhashDedupSignature("signatures")], 1),
    ([matcher], buckets),
    ([minhash.MinhashDedupCluster("pairs", "drops")], 1),
    ([reader, minhash.MinhashDedupFilter("drops"), writer], 1),
]:
    LocalPipelineExecutor(pipeline, tasks=tasks, workers=1).run()
