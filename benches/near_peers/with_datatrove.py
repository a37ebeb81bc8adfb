"""Usage: with_datatrove.py INPUT -o OUTPUT

Runs the four stages of datatrove's MinHash with their defaults, in this process.
"""

import sys
from pathlib import Path

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter

source, output = Path(sys.argv[1]), Path(sys.argv[3]).absolute()
reader = JsonlReader(str(source.parent), glob_pattern=source.name, add_file_path=False)
writer = JsonlWriter(str(output.parent), output.name, compression=None)
buckets = minhash.MinhashConfig().num_buckets

for pipeline, tasks in [
    ([reader, minhash.MinhashDedupSignature("signatures")], 1),
    ([minhash.MinhashDedupBuckets("signatures", "pairs")], buckets),
    ([minhash.MinhashDedupCluster("pairs", "drops")], 1),
    ([reader, minhash.MinhashDedupFilter("drops"), writer], 1),
]:
    LocalPipelineExecutor(pipeline, tasks=tasks, workers=1).run()
