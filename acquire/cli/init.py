"""`acquire init`."""

from importlib.resources import files
from pathlib import Path

import click

from acquire.cli.options import campaign_file
from acquire.cli.output import echo_json, json_option
from acquire.core.errors import InputError


@click.command("init")
@campaign_file
@json_option
def command(file: Path, as_json: bool) -> None:
    """Start a campaign file."""
    file = file / "campaign.toml" if file.is_dir() or not file.suffix else file
    if file.exists():
        raise InputError(f"{file} exists already, and was left as it is. Give another name.")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(files("acquire.data").joinpath("starter.toml").read_text(encoding="utf-8"), encoding="utf-8")
    echo_json({"path": str(file)}) if as_json else click.echo(
        f"Wrote {file}. Name your sources and needs in it, then run `acquire check`."
    )
