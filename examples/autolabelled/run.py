"""People's labels against the model's own. Run as `python run.py FOLDER`."""

import shutil
import sys
from pathlib import Path
from typing import Any

from acquire import Campaign
from acquire.data.digits import write_digits


def main(folder: Path) -> tuple[Campaign, dict[str, Any]]:
    write_digits(folder, {"validation": 500, "owned": 80, "human": 717, "auto": 500})
    campaign = Campaign(shutil.copy(Path(__file__).with_name("campaign.toml"), folder))
    campaign.run(yes=True, pilot=True)
    plan = campaign.plan()
    for way in plan.get("alternatives", ()):
        print(f"Only {way['only']}: chance {way['chance']:.0%}, cost {way['cost'] or 'out of reach'}")
    status = campaign.run(yes=True)
    print(f"{status['state']}: accuracy {status['score']:.3f} for ${status['spent']}")
    print(campaign.sql("SELECT made_by, count(*) AS labels, sum(accepted::INT) AS used FROM labels GROUP BY ALL"))
    return campaign, plan


if __name__ == "__main__":
    main(Path(sys.argv[1]))
