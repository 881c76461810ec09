"""A manual campaign in tokens, with a loss target. Run as `python run.py FOLDER`.

The text is the docstrings of Python's standard library, and a bigram model stands in for days of training.
"""

import ast
import math
import re
import shutil
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pandas as pd

from acquire import Campaign

VOCABULARY = 20_000


def tokens(text: str) -> list[str]:
    return re.findall(r"\w+|\S", text.lower())


def write_corpus(folder: Path) -> None:
    trees = (ast.parse(path.read_bytes()) for path in sorted(Path(ast.__file__).parent.glob("*.py")))
    kinds = (ast.FunctionDef, ast.ClassDef)
    texts = {ast.get_docstring(node) for tree in trees for node in ast.walk(tree) if isinstance(node, kinds)}
    corpus = pd.DataFrame({"text": sorted(filter(None, texts))}).sample(frac=1, random_state=0).rename_axis("id")
    corpus["tokens"] = corpus.text.map(tokens).map(len)
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in {"validation": slice(500), "owned": slice(500, 800), "library": slice(800, None)}.items():
        corpus[rows].to_csv(folder / f"{name}.csv")


def train_and_score(train: Path, validation: Path) -> float:
    """Nats a token, under bigrams smoothed toward single words."""
    seen, unseen = (tokens(" ".join(pd.read_csv(path).text)) for path in (train, validation))
    words, pairs = Counter(seen), Counter(pairwise(seen))
    chances = [
        (pairs[first, second] + 50 * (words[second] + 0.1) / (len(seen) + 0.1 * VOCABULARY)) / (words[first] + 50)
        for first, second in pairwise(unseen)
    ]
    return -sum(map(math.log, chances)) / len(chances)


def main(folder: Path) -> Campaign:
    write_corpus(folder)
    campaign = Campaign(shutil.copy(Path(__file__).with_name("campaign.toml"), folder))
    listed = folder / "campaign.training"
    while (status := campaign.run(yes=True))["state"] == "waiting":  # exit code 4 on the command line
        runs = pd.read_csv(listed / "scores.csv")
        runs["score"] = [train_and_score(listed / name, listed / "validation.csv") for name in runs.file]
        print(runs[["training", "tokens", "score"]].to_string(index=False))
        campaign.score(runs)  # `acquire score`
    print(f"{status['state']}: loss {status['score']:.3f} for ${status['spent']}. {status['reason']}")
    return campaign


if __name__ == "__main__":
    main(Path(sys.argv[1]))
