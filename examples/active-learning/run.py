"""The same number of labels, chosen by entropy and at random, over several seeds. Run as `python run.py FOLDER`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from sklearn.linear_model import LogisticRegression

from acquire import Campaign
from acquire.data.digits import write_digits

COUNTS = (100, 150, 200, 250)  # labelled records, with the 50 that are owned
ENTROPY = Path(__file__).with_name("campaign.toml").read_text()
RANDOM = ENTROPY.replace('"entropy"', '"random"').replace("candidates = 5", "candidates = 1")


def grow(path: Path, text: str, test: pd.DataFrame) -> Iterator[dict[str, float]]:
    """Raise one campaign's count step by step, and score what it has bought on digits that it never saw."""
    pixels = test.columns.drop("digit")
    for count in COUNTS:
        path.write_text(text.replace("count = 100", f"count = {count}"))
        status = Campaign(path).run(yes=True)
        labelled = Campaign(path).records(owned=True).dropna(subset="digit")
        model = LogisticRegression(max_iter=1000).fit(labelled[pixels] / 16, labelled["digit"].astype(int))
        accuracy = model.score(test[pixels] / 16, test["digit"])
        yield {"labelled": len(labelled), "accuracy": accuracy, "spent": float(status["spent"])}


def main(folder: Path, seeds: int = 5) -> pd.DataFrame:
    steps = []
    for seed in range(seeds):
        place = folder / f"seed-{seed}"
        test = write_digits(place, {"test": 600, "owned": 50, "scans": 1147}, seed)["test"]
        for method, text in (("entropy", ENTROPY), ("random", RANDOM)):
            found = grow(place / f"{method}.toml", text.replace("seed = 0", f"seed = {seed}"), test)
            steps += [{"seed": seed, "method": method, **step} for step in found]
    table = pd.DataFrame(steps)
    print(table.pivot_table(["accuracy", "spent"], "labelled", "method").round(3))
    return table


if __name__ == "__main__":
    main(Path(sys.argv[1]))
