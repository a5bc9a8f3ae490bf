"""What a user does outside the checkout: install the package, follow its manual, and run its benchmark."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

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


def test_the_sweep_runs_each_job_of_the_native_one_in_every_form(tmp_path):
    filters = (
        "batch=7/shared",
        "=80/shared",
        "group=3/shared",
        "00000/shared",
        "sha256d/batch=1/",
        "iterations/batch=1/shared",
    )
    quick = "--sweep", "--json", "--device", "cpu", "--shrink", "4096", "--seconds", "0.01"
    native = run(Path(HASHMESHD).with_name("hashmesh-bench"), *quick, "--filter", *filters, cwd=tmp_path)
    jobs = {c["name"].removesuffix("/shared"): c for c in json.loads(native) if c["interface"] == "shared"}
    assert {"dedup", "index-find", "linked-wide", "merkle-ssz"} < {job["stage"] for job in jobs.values()}
    (tmp_path / "cells.json").write_text(native)

    command = ROOT / "bench/python_rows.py", HASHMESHD, "--sweep", "cells.json"
    output = run(sys.executable, *command, "--json", "--device", "cpu", "--seconds", "0.002", cwd=tmp_path)
    cells = json.loads(output)
    forms = "list", "buffer", "region"
    assert [cell["name"] for cell in cells] == [f"{name}/python-{form}" for name in jobs for form in forms]
    for cell in cells:
        job = jobs[cell["name"].rpartition("/")[0]]
        assert all(cell[key] == job[key] for key in ("stage", "message_bytes", "batch", "baseline"))
        assert cell["ceiling"] <= job["value"]
        assert (cell["ceiling"] == job["value"]) == (cell["ceiling_name"] == "C++")

    (tmp_path / "python.json").write_text(output)
    chart = run(sys.executable, ROOT / "bench/plot_batches.py", "cells.json", "python.json", cwd=tmp_path)
    assert all(label in chart for label in ("shared memory", "command", "Python, region", "Python, list"))
