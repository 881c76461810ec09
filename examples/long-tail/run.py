"""A rare class, bought across mixed vendors. Run as `python run.py FOLDER`."""

import shutil
import sys
from pathlib import Path

import pandas as pd

from acquire import Campaign
from acquire.data.digits import write_digits


def main(folder: Path) -> Campaign:
    parts = write_digits(folder, {"validation": 600, "owned": 400, "general": 697, "specialist": 100})
    moved = []
    for name, kept in (("owned", 6), ("general", 14)):  # all their other eights go to the specialist
        moved.append(parts[name].query("digit == 8").iloc[kept:])
        parts[name].drop(moved[-1].index).to_csv(folder / f"{name}.csv")
    pd.concat([parts["specialist"], *moved]).to_csv(folder / "specialist.csv")

    campaign = Campaign(shutil.copy(Path(__file__).with_name("campaign.toml"), folder))
    status = campaign.run(yes=True)
    print(f"{status['state']}: accuracy {status['score']:.3f}, on eights {status['group_scores'][0]['score']:.3f}")
    print(campaign.records().query("digit == 8").groupby("_source").size().rename("eights bought"))
    return campaign


if __name__ == "__main__":
    main(Path(sys.argv[1]))
