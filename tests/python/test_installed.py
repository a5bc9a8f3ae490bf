"""What a user does outside the checkout: install the package, follow its manual, and run its benchmark."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from support import HASHMESHD, ROOT

MAIN_JOB = """
import hashlib, importlib.resources, os, sys
import hashmesh

assert hashmesh.__file__.startswith(os.getcwd()), hashmesh.__file__
for typing in "py.typed", "v1/hashmesh_pb2.pyi":
    assert (importlib.resources.files("hashmesh") / typing).is_file()
messages = [b"%064d" % number for number in range(200_000)]
with hashmesh.Client(sys.argv[1]) as client:
    digests = hashmesh.to_list(client.hash("sha256d", messages))
assert digests == [hashlib.sha256(hashlib.sha256(message).digest()).digest() for message in messages]
"""


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def install_and_run(requirement, folder, daemon):
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=folder)
    python = folder / "venv/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", requirement, cwd=folder)
    run(python, "-I", "-W", "error", "-c", MAIN_JOB, daemon.address, cwd=folder)


@pytest.mark.skipif("HASHMESH_WHEEL" not in os.environ, reason="scripts/test-python builds the wheel")
def test_the_wheel_runs_the_main_job(tmp_path, daemon):
    install_and_run(os.environ["HASHMESH_WHEEL"], tmp_path, daemon)


def test_pip_installs_from_a_git_url(tmp_path, daemon):
    """The repository is a copy of what git would commit, so that uncommitted work is tested too."""
    repository = tmp_path / "repository"
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name)
    settings = "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false"
    for command in "init", "add .", "commit -m Copy":
        run("git", *settings.split(), *command.split(), cwd=repository)
    install_and_run(f"git+{repository.as_uri()}", tmp_path, daemon)


def test_the_manuals_examples_run(daemon):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(examples).replace("127.0.0.1:7464", daemon.address), names)
    names["client"].close()


def test_the_benchmark_reports_both_rows(tmp_path):
    quick = "--device", "cpu", "--shrink", "64", "--seconds", "0", "--json"
    rows = json.loads(run(sys.executable, ROOT / "bench/python_rows.py", HASHMESHD, *quick, cwd=tmp_path))
    assert [row["name"] for row in rows] == ["python_shm", "python_list"]
    assert all(row["value"] > 0 and row["baseline"] > 0 and "ceiling" in row for row in rows)


def test_the_sweep_checks_every_stage_and_reads_the_figures_beside_it(tmp_path):
    (tmp_path / "cells.json").write_text('[{"name": "sort/group=3/shared", "value": 1e-9, "baseline": 7}]')
    quick = (
        "--device",
        "cpu",
        "--shrink",
        "4096",
        "--seconds",
        "0.002",
        "--filter",
        "batch=7",
        "group=",
        "=80/",
        "linked",
    )
    command = ROOT / "bench/python_rows.py", HASHMESHD, "--sweep", "--json", "--beside", "cells.json", *quick
    cells = {cell["name"]: cell for cell in json.loads(run(sys.executable, *command, cwd=tmp_path))}
    assert {"dedup", "index-find", "linked-wide", "merkle-ssz"} < {cell["stage"] for cell in cells.values()}
    beside = cells["sort/group=3/python-region"]
    assert (beside["ceiling"], beside["baseline"]) == (1e-9, 7)
