"""Whole campaigns on a table of your own: what an encoder saves, and what a vendor of coin tosses gets.

python -m studies.source_worth encoder TABLE:LABEL --target 0.85
python -m studies.source_worth junk TABLE:LABEL [TABLE:LABEL ...]
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from acquire.api import Campaign
from acquire.core.tables import read_table
from acquire.core.values import typed
from acquire.training import vector_cache
from acquire.training.pretrained import SUGGESTED

OWNED, PRICE = 200, 0.1


def play(table: pd.DataFrame, label: str, terms: dict[str, Any], **vendors: dict[str, Any]) -> tuple[Any, Any]:
    """The status at the end, and the records handed over. `table` has the validation records, then the owned ones."""
    with TemporaryDirectory() as folder:
        for name, vendor in vendors.items():
            vendor.pop("records").to_parquet(path := Path(folder, f"{name}.parquet"))
            vendor["path"] = str(path)
        if "encoder" in terms["model"]:  # so that each text is encoded once for all the campaigns
            Path(folder, "campaign.cache").symlink_to(vector_cache.user_cache(), target_is_directory=True)
        data = {"id": "row id", "label": label, "validation": table[:-OWNED], "owned": table[-OWNED:]}
        campaign = Campaign(terms | {"data": data, "sources": vendors}, ledger=Path(folder, "campaign.duckdb"))
        return campaign.run(yes=True), campaign.records()


def with_and_without_encoder(own: pd.DataFrame, rest: pd.DataFrame, label: str, target: float) -> Iterator[Any]:
    for name, model in {"word counts": {}, "encoder": {"encoder": SUGGESTED["text"]}}.items():
        terms = {"budget": round(PRICE * len(rest)), "goal": {"target": target}, "model": model}
        status, _ = play(own, label, terms, shop={"records": rest, "price": PRICE})
        yield {
            "model": name,
            "met": status["state"] == "met",
            "score": status["score"],
            "spent": float(status["spent"]),
        }


def beside_junk(own: pd.DataFrame, rest: pd.DataFrame, label: str, seed: int) -> Iterator[Any]:
    """Both vendors are in one pool, and the junk costs a third as much."""
    good, junk, budget = rest[::2], rest[1::2], 100
    junk = junk.assign(**{label: np.random.default_rng(seed).choice(own[label].unique(), len(junk))})
    terms = {"budget": budget, "goal": {}, "model": {"estimator": "sklearn.linear_model.RidgeClassifier"}}
    status, records = play(
        own,
        label,
        terms,
        good={"records": good, "price": 0.09, "pool": "all"},
        junk={"records": junk, "price": 0.03, "pool": "all"},
    )
    cards = {source["source"]: source for source in status["sources"]}
    yield {
        "junk's share of the budget": float(cards["junk"]["spent"]) / budget,
        "junk exported": int((records.get("_source", pd.Series()) == "junk").sum()),
        "good set aside": cards["good"]["set_aside"],
    }


def main(arguments: list[str] | None = None) -> pd.DataFrame:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("question", choices=["encoder", "junk"])
    parser.add_argument("tables", nargs="+", metavar="TABLE:LABEL")
    parser.add_argument("--target", type=float, default=0.85)
    parser.add_argument("--validation", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=3)
    given, rows = parser.parse_args(arguments), list[dict[str, Any]]()
    for path, _, label in (each.rpartition(":") for each in given.tables):
        table = typed(read_table(path)).to_pandas().rename_axis("row id").reset_index()
        for seed in range(given.seeds):
            shuffled = table.sample(frac=1, random_state=seed)
            parts = shuffled[: given.validation + OWNED], shuffled[given.validation + OWNED :], label
            played = (
                beside_junk(*parts, seed)
                if given.question == "junk"
                else with_and_without_encoder(*parts, given.target)
            )
            rows += [{"table": Path(path).stem, "seed": seed} | row for row in played]
    print((found := pd.DataFrame(rows)).to_string(index=False, float_format="%.3f"))
    return found


if __name__ == "__main__":
    main()
