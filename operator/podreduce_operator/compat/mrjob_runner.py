"""A runner for mrjob that makes one podreduce job of all of a script's steps.

mrjob still reads the script's options and mrjob.conf, and says which commands Hadoop would run.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from mrjob.bin import MRJobBinRunner
from mrjob.step import StepFailedException

from podreduce.model.status import JobStatus
from podreduce_operator.compat import translation
from podreduce_operator.compat.arguments import Invocation, parse_arguments
from podreduce_operator.compat.locations import Locations
from podreduce_operator.compat.properties import RefusedError
from podreduce_operator.compat.streaming import Translated, shipped_files
from podreduce_operator.compat.translation import Fields

Execute = Callable[[Translated], JobStatus]

_STEP_CLASSES = {
    "jar": "JarStep",
    "spark": "SparkStep",
    "spark_jar": "SparkJarStep",
    "spark_script": "SparkScriptStep",
}


class PodreduceRunner(MRJobBinRunner):  # type: ignore[misc]
    alias = "hadoop"
    """The section of mrjob.conf that applies."""
    OPT_NAMES = MRJobBinRunner.OPT_NAMES | {"hadoop_extra_args"}
    _STEP_TYPES = frozenset({"streaming"})

    execute: ClassVar[Execute]
    on_cluster: ClassVar[bool]

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._status = JobStatus()
        # For mapper_raw, mrjob would have each task download its file. Here a format does that.
        self._maps_files = bool(self._steps and self._steps[0].pop("input_manifest", False))

    def counters(self) -> list[dict[str, dict[str, int]]]:
        """The job's sums stand under its last step."""
        groups: dict[str, dict[str, int]] = {}
        for counter, count in self._status.counters.items():
            group, _, name = counter.partition(",")
            groups.setdefault(group, {})[name] = count
        return [*({} for _ in self._steps[1:]), groups]

    def _run(self) -> None:
        if self.on_cluster and ("-" in self._input_paths or not self._output_dir):
            raise RefusedError("on a cluster, the script needs input paths and --output-dir")
        self._output_dir: str = self._output_dir or str(Path(self._get_local_tmp_dir(), "output"))
        self._create_setup_wrapper_scripts()
        self._status = type(self).execute(self._translate())
        if failure := self._status.failure:
            raise StepFailedException(reason=failure.reason, step_desc=self._label())

    def _translate(self) -> Translated:
        jobs = [parse_arguments(self._hadoop_args_for_step(n)) for n in range(len(self._steps))]
        first, last, steps = jobs[0], jobs[-1], [job.properties for job in jobs]
        locations = Locations(first.properties)
        source = translation.input_fields(first.properties)
        if self._maps_files:
            source = {"format": "wholefile"}
        place = locations.resolve if self.on_cluster else locations.complete
        spec = {
            "inputs": [source | {"path": locations.complete(p)} for p in self._get_input_paths()],
            "output": translation.output_fields(last) | {"path": place(self._output_dir)},
            "steps": [self._step(number, job) for number, job in enumerate(jobs)],
            "files": self._files(locations) + shipped_files(jobs, locations),
        } | translation.job_fields(*steps)
        name = first.properties.text("mapreduce.job.name") or self._label()
        ignored = [each for job in jobs for each in (*job.ignored, *job.properties.unused(steps))]
        if self._step_output_dir:
            ignored.append("--step-output-dir")
        return Translated(name, spec, list(dict.fromkeys(ignored)))

    def _step(self, number: int, job: Invocation) -> Fields:
        described = self._steps[number]
        reducers = job.properties.number("mapreduce.job.reduces") if "reducer" in described else 0
        roles = ("mapper",) if reducers == 0 else ("mapper", "combiner", "reducer")
        stages = {role: self._stage(number, role) for role in roles if role in described}
        # mrjob's own runners add no tab to a line, and use a reducer for each core.
        streaming = translation.streaming_fields(job) | {"bareKeys": True, "scaleReducers": True}
        if number == 0:
            streaming |= translation.reading_fields(job.properties, has_mapper=True)
        return stages | {"reducers": reducers, "streaming": streaming}

    def _stage(self, number: int, role: str) -> Fields:
        program, *arguments = self._substep_args(number, role)
        return {"command": f'"{program}"' if " " in program else program, "args": arguments}

    def _files(self, locations: Locations) -> list[Fields]:
        return [
            locations.file(path, name, unpack=kind == "archive")
            for kind in ("file", "archive")
            for name, path in sorted(self._working_dir_mgr.name_to_path(kind).items())
        ]

    def _check_step(self, step: dict[str, Any], number: int) -> None:
        if name := _STEP_CLASSES.get(step["type"]):
            raise RefusedError(f"step {number + 1} is a {name}, and podreduce has no JVM or Spark")
        super()._check_step(step, number)

    def _check_input_paths(self) -> None:
        """The job's plan does it, wherever the paths are."""

    def _bootstrap_mrjob(self) -> bool:
        return False

    def _default_python_bin(self, local: bool = False) -> list[str]:
        return ["python3" if self.on_cluster else sys.executable]

    def _default_sh_bin(self) -> list[str]:
        return ["/bin/sh", "-e"]
