"""One run of a command: lines in, keys and values out, and a check of its exit status."""

import shlex
import signal
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from podreduce.formats.faults import MalformedError
from podreduce.formats.pieces import Piece
from podreduce.formats.text.lines import line_blocks
from podreduce.model.errors import AttemptError, JobError, Reason
from podreduce.model.quantity import KIB
from podreduce.model.spec.streaming import LinesSpec, StreamingSpec
from podreduce.stages.commands.environment import Environment
from podreduce.stages.commands.launching import launch, likely_cause, split_command
from podreduce.stages.commands.lines import cut_lines
from podreduce.stages.commands.pump import Pump
from podreduce.stages.commands.reporter import Reporter
from podreduce.stages.declarations import Command, Role
from podreduce.stages.stage import TaskContext

UNREAD_ALLOWANCE = 192 * KIB
"""What Hadoop's buffer and a pipe hold. Jobs rely on it, such as those that end in `head`."""


@dataclass(frozen=True)
class Child:
    role: Role
    command: Command
    lines: LinesSpec
    options: StreamingSpec
    task: TaskContext

    def run(
        self, blocks: Iterable[bytes], piece: Piece | None = None, arguments: Sequence[str] = ()
    ) -> Iterator[bytes]:
        """Its output, in blocks of whole lines."""
        environment = Environment(self.options, self.task)
        words = [*split_command(self.command.line), *self.command.args, *arguments]
        start = partial(launch, words, environment.folder, environment.variables(piece))
        with Pump(Reporter(self.options.reporter_prefix).add, self.task.pulse) as pump:
            try:
                output = line_blocks(pump.run(start, blocks), self.task.spec.max_record_size)
                yield from (block.data for block in output)
            except MalformedError as error:
                message = f"the output of the {self.role} `{self._shown}` can't be used: {error}"
                raise JobError(Reason.TASK_FAILED, message) from None
            if fault := self._fault(pump):
                fault += likely_cause(words, environment.folder) if pump.exit_code > 0 else ""
                place = f"\nin {piece.file.url}" if piece and self.task.source else ""
                raise AttemptError(f"the {self.role} `{self._shown}` {fault}{place}")
        environment.refuse_side_files()

    def cut(self, block: bytes) -> pa.RecordBatch:
        separator, key_fields = self.lines.output_separator, self.lines.key_fields
        return cut_lines(block, separator, key_fields, bare_keys=self.options.bare_keys)

    @property
    def _shown(self) -> str:
        return f"{self.command.line} {shlex.join(self.command.args)}".strip()[:500]

    def _fault(self, pump: Pump) -> str | None:
        if pump.exit_code < 0:
            return f"was killed by signal {-pump.exit_code} ({signal.strsignal(-pump.exit_code)})"
        if pump.exit_code and not self.options.ignore_exit_code:
            return f"exited with code {pump.exit_code}"
        may_stop = self.role == "mapper" and self.options.mapper_may_stop
        if not may_stop and pump.left_unread(UNREAD_ALLOWANCE):
            return (
                "exited before it had read its input. If that is intended, have it discard the "
                "rest, as in sh -c 'head; cat >/dev/null'"
            )
        return None
