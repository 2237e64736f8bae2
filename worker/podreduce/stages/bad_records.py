"""The records that a map task sets aside, within the job's allowance."""

import json
from pathlib import Path

from podreduce.formats.faults import BadRecord
from podreduce.model.errors import JobError, Reason
from podreduce.stages.blame import show


class BadRecords:
    def __init__(self, path: Path, allowance: int) -> None:
        self.path = path
        """JSON Lines. It exists once there is a record."""
        self.count = 0
        self.sample = ""
        """For the job's status, so without the record itself."""
        self._allowance = allowance

    def add(self, file: str, offset: int, record: object, error: str, trace: str = "") -> None:
        self.count += 1
        if self.count > self._allowance:
            raise JobError(
                Reason.BAD_INPUT,
                f"there are more bad records than maxBadRecords, {self._allowance}. The last gave "
                f"{error}\nin {file} at offset {offset}, on the record {show(record)}\n{trace}",
            )
        self.sample = self.sample or f"{error[:300]}, in {file[-300:]} at offset {offset}"
        entry = {"file": file, "offset": offset, "record": record, "error": error}
        with self.path.open("a", encoding="ascii") as log:
            print(json.dumps({**entry, "traceback": trace}, default=str, skipkeys=True), file=log)

    def add_unreadable(self, record: BadRecord) -> None:
        text = record.data.decode(errors="backslashreplace")
        self.add(record.file, record.position, text, record.error)
