"""Makes every weight that rawrag ships: the tagger, the adapters and the ranking's.

    python -m training --data DIR --work DIR

--data holds the open sets, as benchmarks/histories.py names them. What --work already holds isn't made again.
"""

import argparse
import json
import shutil
from pathlib import Path

from rawrag.models import ALIASES
from rawrag.models.tagger import WEIGHTS
from training import adapters, ranking, tagger
from training.sources import FOLDS

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("--work", type=Path, required=True)
options = parser.parse_args()

folders = {fold: options.work / ("all" if fold is None else f"without-{fold}") for fold in (None, *range(FOLDS))}
for fold, folder in folders.items():
    if not (folder / "tagger.onnx").exists():
        tagger.train(options.data, fold, folder)
for alias in ALIASES:
    if not all((folder / f"{alias}.npz").exists() for folder in folders.values()):
        adapters.train(options.data, alias, folders)
shutil.copytree(folders[None], WEIGHTS, dirs_exist_ok=True)
weights = ranking.fit(ranking.gather(options.data, options.work, folders))
(WEIGHTS / "ranking.json").write_text(json.dumps(weights, indent=2) + "\n")
