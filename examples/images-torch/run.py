"""Buys image files until a torch model reaches its target. Run as `python run.py FOLDER`."""

import shutil
import sys
from pathlib import Path

from PIL import Image

from acquire import Campaign
from acquire.data.digits import write_digits


def write_images(folder: Path) -> None:
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for name, digits in write_digits(folder, {"validation": 500, "owned": 80, "scans": 1217}).items():
        listing = digits[["digit"]].assign(image=[f"images/{number}.png" for number in digits.index])
        for path, pixels in zip(listing["image"], digits.drop(columns="digit").to_numpy("uint8"), strict=True):
            Image.fromarray(15 * pixels.reshape(8, 8)).save(folder / path)
        listing.to_csv(folder / f"{name}.csv", index=False)


def main(folder: Path) -> Campaign:
    write_images(folder)
    shutil.copy(Path(__file__).with_name("train.py"), folder)
    campaign = Campaign(shutil.copy(Path(__file__).with_name("campaign.toml"), folder))
    status = campaign.run(yes=True)
    print(f"{status['state']}: accuracy {status['score']:.3f} from {status['queries']} images, for ${status['spent']}")
    return campaign


if __name__ == "__main__":
    main(Path(sys.argv[1]))
