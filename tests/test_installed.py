"""The package as users get it: from a wheel or a git URL, and run outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def shipped(folder):
    found = (Path(place, name) for place, _, names in os.walk(folder, followlinks=True) for name in names)
    return {path.relative_to(folder) for path in found if path.suffix != ".pyc"}


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_demo_runs_when_installed(tmp_path, way):
    copy, site = tmp_path / "copy", tmp_path / "site"
    shutil.copytree(
        ROOT, copy, symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "demo")
    )
    if way == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, copy], check=True)
        (package,) = tmp_path.glob("*.whl")
    else:
        for words in (
            ["init", "-q"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "All"],
        ):
            subprocess.run(["git", *words], cwd=copy, check=True)
        package = f"git+{copy.as_uri()}"
    subprocess.run([*PIP, "install", *OFFLINE, "--no-compile", "--target", site, package], check=True)
    assert shipped(site / "acquire") == shipped(ROOT / "acquire")

    (tmp_path / "sources.py").write_text("raise SystemExit('a user\\'s own file shadowed the package')")
    code = (
        f"import acquire.cli; assert acquire.__file__.startswith({str(site)!r}); acquire.cli.main(['demo', '--json'])"
    )
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert {name: status["state"] for name, status in json.loads(done.stdout).items()} == {
        "counts": "met",
        "score": "met",
    }
