"""Follows a walk-through of the manual as a reader would."""

import re
import shlex
from pathlib import Path

from click.testing import CliRunner

from acquire.cli import main

DOCS = Path(__file__).resolve().parents[1] / "docs"


def follow(name):
    """Runs the page's blocks in the current folder, and returns the names that its Python defined."""
    page, names = (DOCS / "walk-throughs" / f"{name}.md").read_text(), {}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.S | re.M):
        if language == "python":
            exec(block, names)
        elif language == "toml":
            Path("campaign.toml").write_text(block)
        elif language == "sh":
            for line in block.splitlines():
                result = CliRunner().invoke(main, shlex.split(line, comments=True)[1:], catch_exceptions=False)
                assert result.exit_code == (4 if "code 4" in line else 0), (line, result.output)
    return names
