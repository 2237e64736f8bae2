"""The names in staging, which lies hidden beside the output.

    .podreduce-OUTPUT/    shared by every job that wants this output
        RUN.claim         the job's lease
        RUN/              its attempts' files, side by side. A commit may rename this folder
        RUN.plans/        its plans, its attempts' manifests, and its prepared commit
        kept.KEY/         a resumable job's attempts' files, which outlive the run
        decided.ID.RUN    the decision to publish all of the job's outputs

RUN is the job's uid and the protocol version. A job that starts again after an upgrade so gets
new staging, which no worker of the earlier version knows of.

Attempts get no folders of their own. HDFS can't make a folder without making its parents, so a
late attempt would bring staging back; it can refuse a file whose folder is gone.
"""

import hashlib
from dataclasses import dataclass

from podreduce.model import PROTOCOL
from podreduce.model.errors import JobError, Reason
from podreduce.storage.filesystem import FileInfo, FileSystem
from podreduce.storage.urls import join, parent_of

SUCCESS = "_SUCCESS"
HISTORY = "_history.json"
BAD_RECORDS = "_bad_records"
COMMITTING = "_COMMITTING"
"""A folder that is in the output for as long as that is partly old and partly new."""
JOBS = "_jobs"
"""A folder in the output with a file for each job that has added to it."""
KEPT_PREFIX = "kept."
DECISION_PREFIX = "decided."
PLANS_SUFFIX = ".plans"
ROOT_PREFIX = ".podreduce-"
JOURNAL = "journal"
"""Says what a commit changes in the output. It is whole before anything there is touched."""

MAX_NAME_BYTES = 200
"""Filesystems allow 255, which leaves room for a prefix."""
_VERSION_MARK = "_v"


@dataclass(frozen=True)
class Layout:
    filesystem: FileSystem
    output: str
    run: str

    @property
    def job_uid(self) -> str:
        return job_of(self.run)

    @property
    def root(self) -> str:
        return join(parent_of(self.output), root_name(self.output.rpartition("/")[2]))

    @property
    def claim(self) -> str:
        return join(self.root, f"{self.run}.claim")

    @property
    def folder(self) -> str:
        return join(self.root, self.run)

    @property
    def plans(self) -> str:
        return self.folder + PLANS_SUFFIX

    @property
    def prepared(self) -> str:
        return join(self.plans, "prepared")

    @property
    def marker(self) -> str:
        """The path in the output that says that this run is changing it."""
        return f"{COMMITTING}/{self.run}"

    def lost(self) -> JobError:
        return JobError(
            Reason.BAD_OUTPUT,
            f"the job's staging {self.folder} is gone: it was deleted, or another job claimed "
            f"{self.output} while this one was suspended or unreachable",
        )


def run_name(job_uid: str) -> str:
    return f"{job_uid}{_VERSION_MARK}{PROTOCOL}"


def run_of(entry: FileInfo) -> str:
    """The run that something in the root belongs to."""
    return entry.name.partition(".")[0]


def job_of(run: str) -> str:
    return run.partition(_VERSION_MARK)[0]


def root_name(output_name: str) -> str:
    encoded = output_name.encode(errors="surrogateescape")
    is_short = len(encoded) <= MAX_NAME_BYTES
    return ROOT_PREFIX + (output_name if is_short else hashlib.sha256(encoded).hexdigest())


def is_bad_records(path: str) -> bool:
    return path.startswith(BAD_RECORDS + "/")
