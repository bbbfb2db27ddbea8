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


def run_benchexec(benchmark: str) -> ElementTree.Element:
    folder = f"results-of-{benchmark}/"
    options = ["--no-container", "--no-compress-results", "--outputpath", folder]
    output("benchexec", benchmark, *options, PYTHONPATH=str(REPOSITORY), PYTHONDONTWRITEBYTECODE="1")
    # Each block of tasks may get a file of its own too, under a longer name.
    return ElementTree.parse(min(Path(folder).glob("*.results*.xml"), key=lambda it: len(it.name))).getroot()


def by_benchexec(models: list[str]) -> Verdicts:
    benchmark = ElementTree.parse(REPOSITORY / "integrations/benchexec/examples.xml")
    for tasks in benchmark.iter("tasks"):
        tasks.clear()
        for model in models:
            ElementTree.SubElement(tasks, "include").text = model
    benchmark.write("benchmark.xml")
    verdicts = {}
    for run in run_benchexec("benchmark.xml").iter("run"):
        columns = {column.attrib["title"]: column.attrib["value"] for column in run.iter("column")}
        assert columns["status"] == ("false" if "=violated" in columns["verdicts"] else "true"), columns
        verdicts[run.attrib["name"].removeprefix("../")] = columns["verdicts"]
    return verdicts


def benchexec_takes_task_files() -> None:
    """Whether `long` holds 2^32 decides both properties."""
    Path("wide.c").write_text(
        "void reach_error(void);\nint main() { unsigned long x = 4294967295u; x++; if (x) reach_error(); for (;;); }\n"
    )
    claims = {"unreach-call.prp": "G ! call(reach_error())", "termination.prp": "F end"}
    for model, verdicts in {"ILP32": ("true", "false"), "LP64": ("false", "true")}.items():
        entries = [
            {"property_file": name, "expected_verdict": it == "true"} for name, it in zip(claims, verdicts, strict=True)
        ]
        options = {"language": "C", "data_model": model}
        Path(f"{model}.yml").write_text(
            json.dumps({"format_version": "2.0", "input_files": "wide.c", "properties": entries, "options": options})
        )
    benchmark = ElementTree.Element("benchmark", tool="integrations.benchexec.tribunal")
    ElementTree.SubElement(benchmark, "rundefinition")
    for name, claim in claims.items():
        Path(name).write_text(f"CHECK( init(main()), LTL({claim}) )\n")
        tasks = ElementTree.SubElement(benchmark, "tasks")
        ElementTree.SubElement(tasks, "include").text = "*.yml"
        ElementTree.SubElement(tasks, "propertyfile").text = name
    ElementTree.ElementTree(benchmark).write("tasks.xml")
    columns = run_benchexec("tasks.xml").iter("column")
    assert [it.attrib["value"] for it in columns if it.attrib["title"] == "category"] == ["correct"] * 4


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
        benchexec_takes_task_files()
        slurm_resubmits_and_cancels()
        print("Slurm's lost task was submitted again, and an interrupt cancelled it")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2] if sys.argv[2:] else REPOSITORY / "examples/imp").resolve())
