"""The package as users get it, with the links in acquire/ whole, missing or turned into text, and run elsewhere."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ("benchmarks", "sources", "strategies")
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def files_in(folder):
    found = (Path(place, name) for place, _, names in os.walk(folder) for name in names)
    return {path.relative_to(folder) for path in found if path.suffix != ".pyc"}


def checkout(folder, links):
    """A copy as Git makes it on Unix ("whole") or on Windows ("text"), or as some zips hold it ("missing")."""
    left_out = shutil.ignore_patterns(".*", "__pycache__", *FOLDERS)
    shutil.copytree(ROOT / "acquire", folder / "acquire", ignore=left_out)
    wanted = files_in(folder / "acquire")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    for name in FOLDERS:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        wanted |= {name / path for path in files_in(folder / name)}
        if links == "whole":
            (folder / "acquire" / name).symlink_to(f"../{name}")
        elif links == "text":
            (folder / "acquire" / name).write_text(f"../{name}")
    return wanted


def run_with(site, code, folder):
    """Python with `site` first and the dependencies after it, but not the `acquire` that is installed beside them."""
    libraries = [sysconfig.get_path(name) for name in ("purelib", "platlib")]
    start = f"import site, sys; site.addsitedir({str(site)!r}); sys.path += {libraries!r}; "
    done = subprocess.run([sys.executable, "-I", "-S", "-c", start + code], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("links", ["whole", "text", "missing"])
def test_a_wheel_has_every_file(tmp_path, links):
    wanted = checkout(tmp_path / "copy", links)
    subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, tmp_path / "copy"], check=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    assert files_in(tmp_path / "site" / "acquire") == wanted and Path("sources/base.py") in wanted


def test_the_demo_runs_when_installed_from_a_source_zip(tmp_path):
    checkout(tmp_path / "copy", "text")
    archive, site = shutil.make_archive(tmp_path / "source", "zip", tmp_path, "copy"), tmp_path / "site"
    subprocess.run([*PIP, "install", *OFFLINE, "--no-compile", "--target", site, archive], check=True)
    (tmp_path / "sources.py").write_text("raise SystemExit('a user\\'s own file shadowed the package')")
    code = "sys.path.insert(0, ''); import acquire.cli; acquire.cli.main(['demo', '--json'])"
    states = {name: status["state"] for name, status in json.loads(run_with(site, code, tmp_path)).items()}
    assert states == {"counts": "met", "score": "met", "labels": "met"}


def test_an_editable_install_needs_no_links(tmp_path):
    checkout(tmp_path / "copy", "text")
    subprocess.run([*PIP, "install", *OFFLINE, "--target", tmp_path / "site", "-e", tmp_path / "copy"], check=True)
    code = (
        "import acquire.benchmarks.sampling.play as a, acquire.sources.base as b; print(a.__file__); print(b.__file__)"
    )
    found = [Path(line) for line in run_with(tmp_path / "site", code, tmp_path).splitlines()]
    assert found == [tmp_path / "copy/benchmarks/sampling/play.py", tmp_path / "copy/sources/base.py"]
