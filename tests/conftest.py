import json
import subprocess
import sys
import textwrap
from decimal import Decimal
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from acquire import Campaign
from acquire.cli import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and referees that lies beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("../shared, which holds the real data, is absent")
    return SHARED


class Project:
    """A folder with a campaign in it, driven through the command line."""

    def __init__(self, folder):
        self.folder, self.file = folder, folder / "campaign.toml"

    def write(self, text=None, **files):
        """Keyword `a_csv` writes a.csv, from text or a DataFrame."""
        if text is not None:
            self.file.write_text(textwrap.dedent(text))
        for name, content in files.items():
            path = self.folder / ".".join(name.rsplit("_", 1))
            if isinstance(content, str):
                path.write_text(textwrap.dedent(content))
            else:
                getattr(content, f"to_{path.suffix[1:]}")(path, index=False)
        return self

    def edit(self, old, new):
        assert old in self.file.read_text()
        self.file.write_text(self.file.read_text().replace(old, new))

    def invoke(self, command, *arguments, code=0):
        words = [command, str(self.file), *map(str, arguments)]
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    def json(self, command, *arguments, code=0):
        return json.loads(self.invoke(command, *arguments, "--json", code=code).stdout)

    def run(self, *arguments, code=0):
        """Run it, and check what must hold after every run."""
        status = self.json("run", "--yes", *arguments, code=code)
        charged, queries = self.row("SELECT coalesce(sum(amount), 0), (SELECT count(*) FROM queries) FROM charges")
        assert Decimal(status["spent"]) == charged == sum(Decimal(source["spent"]) for source in status["sources"])
        assert charged + Decimal(status["committed"]) <= Decimal(status["budget"])
        assert status["queries"] == queries
        return status

    def refusal(self, command="run", code=2):
        return self.invoke(command, *["--yes"] * (command == "run"), code=code).stderr

    def rows(self, query):
        return Campaign(self.file).query(query)[1]

    def row(self, query):
        (row,) = self.rows(query)
        return row

    def records(self, **options):
        return Campaign(self.file).records(**options)

    def start(self, *arguments, **options):
        """Begin `acquire` in a process of its own."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [sys.executable, "-m", "acquire", *arguments], cwd=self.folder, text=True, **pipes | options
        )


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
