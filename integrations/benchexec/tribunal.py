"""BenchExec's tool-info module for Tribunal."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchexec import result
from benchexec.tools.template import BaseTool2, UnsupportedFeatureException

RESULTS = {("holds", 0): result.RESULT_TRUE_PROP, ("violated", 1): result.RESULT_FALSE_PROP}
EXIT_UNKNOWN = 3
# By what SV-COMP's property files say.
PROPERTIES = {
    "G ! call(reach_error())": "unreach-call",
    "G ! call(__VERIFIER_error())": "unreach-call",
    "F end": "termination",
}
FAILURES = {"unreach-call": result.RESULT_FALSE_REACH, "termination": result.RESULT_FALSE_TERMINATION}


def _competition_options(task: BaseTool2.Task) -> dict[str, str]:
    """What a task file of SV-COMP says of its C program."""
    options = task.options if isinstance(task.options, dict) else {}
    if options.get("language") != "C":
        return {}
    found = {"--data-model": str(options.get("data_model", "LP64")).lower()}
    if task.property_file:
        claims = Path(task.property_file).read_text(encoding="utf-8").strip().splitlines()
        names = [name for formula, name in PROPERTIES.items() if len(claims) == 1 and f"LTL({formula})" in claims[0]]
        if not names:
            raise UnsupportedFeatureException(f"Tribunal does not check {task.property_file}")
        found["--property"] = names[0]
    return found


def _report(output: Iterable[str]) -> dict[str, Any] | None:
    """The JSON document, which BenchExec mixes with standard error."""
    for line in reversed(list(output)):
        if line.startswith('{"format":'):
            try:
                report: dict[str, Any] = json.loads(line)
            except ValueError:
                return None
            return report
    return None


class Tool(BaseTool2):
    """
    Runs `tribunal check` on one model. The result is true if every property holds,
    and false if one is violated. The option `--property NAME` selects a property.
    SV-COMP's task files give the data model, and the property `unreach-call` or `termination`.

    Columns: `verdicts` (NAME=VERDICT for each property), `backend` and `evidence`,
    and any count that the deciding backends report, such as `states`.
    """

    def name(self) -> str:
        return "Tribunal"

    def executable(self, tool_locator: BaseTool2.ToolLocator) -> str:
        return str(tool_locator.find_executable("tribunal"))

    def version(self, executable: str) -> str:
        return str(self._version_from_tool(executable, line_prefix="tribunal"))

    def cmdline(
        self, executable: str, options: list[str], task: BaseTool2.Task, rlimits: BaseTool2.ResourceLimits
    ) -> list[str]:
        # Within its own memory limit Tribunal ends one backend, where BenchExec would end them all.
        limits = {"--threads": rlimits.cpu_cores, "--memory": rlimits.memory and rlimits.memory * 9 // 10}
        given = {option.split("=")[0] for option in options}
        settings = {**limits, **_competition_options(task)}
        derived = [f"{name}={value}" for name, value in settings.items() if value and name not in given]
        return [executable, "check", "--json", *derived, *options, "--", task.single_input_file]

    def determine_result(self, run: BaseTool2.Run) -> str:
        report = _report(run.output)
        if run.exit_code.value == EXIT_UNKNOWN:
            statuses = {each["status"] for each in report["runs"]} if report else {"timeout"}
            if "timeout" in statuses:
                return str(result.RESULT_TIMEOUT)
            return "OUT OF MEMORY" if "memout" in statuses else str(result.RESULT_UNKNOWN)
        verdict = report["verdict"] if report else ""
        outcome = RESULTS.get((verdict, run.exit_code.value), result.RESULT_ERROR)
        if report and outcome == result.RESULT_FALSE_PROP and len(report["properties"]) == 1:
            outcome = FAILURES.get(report["properties"][0]["name"], outcome)
        return str(outcome)

    def get_value_from_output(self, output: BaseTool2.RunOutput, identifier: str) -> str | None:
        report = _report(output)
        if report is None:
            return None
        properties = report["properties"]
        decided = [each for each in properties if each["evidence"]]
        if identifier == "verdicts":
            return " ".join(
                f"{each['name']}={'vacuous' if each['vacuous'] else each['verdict']}" for each in properties
            )
        if identifier == "backend":
            return " ".join(sorted({each["backend"] for each in decided}))
        if identifier == "evidence":
            return " ".join(sorted({each["evidence"]["kind"] for each in decided}))
        winners = [run["stats"] for run in report["runs"] if run["status"] in ("holds", "violated")]
        counts = [stats[identifier] for stats in winners if identifier in stats]
        return str(sum(counts)) if counts else None
