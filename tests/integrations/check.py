"""One folder of models gets the same verdicts however it is run. Started by `run`, which provides Slurm."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

REPOSITORY = Path(__file__).resolve().parents[2]
HOSTILE = "=1 \"<b>' $(touch hit) `touch hit` %j"
# Enumeration never ends on it.
ENDLESS = "var x: u64 = 0;\nwhile * { x := x + 2; }\np: assert x != 1;\n"

Verdicts = dict[str, str]


def output(*command: str, **variables: str) -> str:
    return subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True, check=False).stdout


def suite(*arguments: str) -> Verdicts:
    def told(each: dict[str, Any]) -> str:
        return f"{each['name']}={'vacuous' if each['vacuous'] else each['verdict']}"

    rows = json.loads(output("tribunal", "suite", *arguments, "--json"))["models"]
    return {row["name"]: " ".join(map(told, row["report"]["properties"])) for row in rows}


def by_the_action() -> Verdicts:
    step = str(REPOSITORY / "integrations/github/run")
    shared = {"OPTIONS": "", "RUNNER_TEMP": ".", "GITHUB_STEP_SUMMARY": "summary.md"}
    for shard in "123":
        output(step, PATHS="models\n", SHARD=f"{shard}/3", MERGE="false", REPORTS=f"shards/{shard}", **shared)
    output(step, PATHS="shards", SHARD="1/1", MERGE="true", REPORTS="merged", **shared)
    assert Path("summary.md").read_text().count("## Tribunal") == 4
    verdicts = suite("merge", *map(str, Path("shards").glob("*/*.jsonl")))
    assert len(ElementTree.parse("merged/junit.xml").findall("testsuite")) == len(verdicts)
    return verdicts


def by_benchexec(models: list[str]) -> Verdicts:
    benchmark = ElementTree.parse(REPOSITORY / "integrations/benchexec/examples.xml")
    for tasks in benchmark.iter("tasks"):
        tasks.clear()
        for model in models:
            ElementTree.SubElement(tasks, "include").text = model
    benchmark.write("benchmark.xml")
    options = ["--no-container", "--no-compress-results", "--outputpath", "benchexec/"]
    output("benchexec", "benchmark.xml", *options, PYTHONPATH=str(REPOSITORY), PYTHONDONTWRITEBYTECODE="1")
    verdicts = {}
    for run in ElementTree.parse(next(Path("benchexec").glob("*.xml"))).iter("run"):
        columns = {column.attrib["title"]: column.attrib["value"] for column in run.iter("column")}
        assert columns["status"] == ("false" if "=violated" in columns["verdicts"] else "true"), columns
        verdicts[run.attrib["name"].removeprefix("../")] = columns["verdicts"]
    return verdicts


def wait_for(condition: Callable[[], object]) -> None:
    while not condition():
        time.sleep(0.1)


def running() -> str:
    return output("squeue", "--noheader", "--states=running", "--format=%i").strip()


def slurm_resubmits_and_cancels() -> None:
    Path("endless.imp").write_text(ENDLESS)
    options = ["--backend=cndfs", "--model-memory=3G", "--executor=slurm", "--results=endless.jsonl"]
    with subprocess.Popen(["tribunal", "suite", "endless.imp", *options]) as driver:
        wait_for(running)
        lost = running()
        output("scancel", lost)
        wait_for(lambda: running() not in ("", lost) or driver.poll() is not None)
        driver.send_signal(signal.SIGINT)
    assert driver.returncode == 3
    assert not running()
    assert len(Path("endless.jsonl").read_text().splitlines()) == 1


def main(program: Path, models: Path) -> None:
    os.environ["PATH"] = f"{program.parent}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        shutil.copytree(models, "models")
        shutil.copy(REPOSITORY / "examples/imp/lock_bug.imp", f"models/{HOSTILE}.imp")
        local = suite("models")
        assert local and "unknown" not in str(local), local
        others = {
            "in three shards": by_the_action(),
            "on Slurm": suite("models", "--executor=slurm", f"--results={HOSTILE}"),
            "under BenchExec": by_benchexec(list(local)),
        }
        for way, verdicts in others.items():
            assert verdicts == local, (way, verdicts.items() ^ local.items())
            print(f"{len(local)} models have the same verdicts {way}")
        assert not Path("hit").exists()
        slurm_resubmits_and_cancels()
        print("Slurm's lost task was submitted again, and an interrupt cancelled it")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2] if sys.argv[2:] else REPOSITORY / "examples/imp").resolve())
