"""A command's working folder, and the task's Hadoop properties as environment variables."""

import os
import zlib
from pathlib import Path

from podreduce.formats.pieces import Piece
from podreduce.model.attempts import Kind
from podreduce.model.errors import JobError, Reason
from podreduce.model.hadoop_names import as_variables
from podreduce.model.spec.streaming import MAX_VARIABLE_LENGTH, StreamingSpec
from podreduce.stages.stage import TaskContext


class Environment:
    def __init__(self, options: StreamingSpec, task: TaskContext) -> None:
        self.folder = task.scratch / "work"
        self.temporary = task.scratch / "tmp"
        self._side_files = task.scratch / "side-files"
        self._options = options
        self._task = task
        if not self.folder.exists():
            self._make_folders()

    def variables(self, piece: Piece | None) -> dict[str, str]:
        properties = self._properties()
        if piece:
            url = piece.file.url
            properties |= {
                "mapreduce.map.input.file": f"file://{url}" if url.startswith("/") else url,
                "mapreduce.map.input.start": piece.start,
                "mapreduce.map.input.length": piece.size,
            }
        folders = {"PWD": str(self.folder), "TMPDIR": str(self.temporary)}
        return os.environ | as_variables(properties) | folders | self._options.env

    def refuse_side_files(self) -> None:
        """Hadoop would add them to the output. Dropping them in silence would lose data."""
        if side_file := next(self._side_files.iterdir(), None):
            raise JobError(
                Reason.INVALID_JOB,
                f"a command left {side_file.name} in $mapreduce_task_output_dir, but only what "
                "commands print becomes output",
            )

    def _make_folders(self) -> None:
        """Scripts take their folder to be private, so it only links to the job's files."""
        for folder in (self.folder, self.temporary, self._side_files):
            folder.mkdir()
        for shipped in Path.cwd().iterdir():
            (self.folder / shipped.name).symlink_to(shipped)

    def _properties(self) -> dict[str, object]:
        task, spec, attempt = self._task, self._task.spec, self._task.attempt
        is_map = attempt.kind is not Kind.REDUCE
        job = f"{zlib.crc32(task.job_uid.encode())}_{attempt.round + 1:04}"
        task_id = f"{job}_{'m' if is_map else 'r'}_{attempt.task:06}"
        inputs = ",".join(source.path for source in spec.inputs)
        outputs = filter(None, (task.node.output, *spec.all_outputs))
        return {
            "mapreduce.input.fileinputformat.inputdir": inputs[:MAX_VARIABLE_LENGTH],
            "mapreduce.output.fileoutputformat.outputdir": next((o.path for o in outputs), ""),
            "mapreduce.job.id": f"job_{job}",
            "mapreduce.job.name": task.job_name,
            "mapreduce.job.maps": task.maps,
            "mapreduce.job.reduces": task.reducers,
            "mapreduce.job.local.dir": self.temporary,
            "mapreduce.task.id": f"task_{task_id}",
            "mapreduce.task.attempt.id": f"attempt_{task_id}_{attempt.number}",
            "mapreduce.task.ismap": str(is_map).lower(),
            "mapreduce.task.partition": attempt.task,
            "mapreduce.task.output.dir": self._side_files,
        }
