"""Who may remove the files that `submit` leaves in storage."""

from pathlib import Path

import pytest

from podreduce.model.attempts import Attempt
from podreduce.model.orders import Briefing
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.shipping import FileSpec
from podreduce.tasks.commit import run_abort
from podreduce.tasks.host import Assignment, Worker
from podreduce_operator.local.files import StagedFiles


@pytest.fixture
def spec(tmp_path):
    paths = {"inputs": [{"path": "/in"}], "output": {"path": str(tmp_path / "out")}}
    return JobSpec.model_validate(paths)


@pytest.fixture
def staged(tmp_path, spec):
    (tmp_path / "table").write_text("rows")
    staged = StagedFiles(spec, [FileSpec(path=str(tmp_path / "table"))], str(tmp_path))
    staged.upload()
    return staged


def abort(spec, files, uid):
    worker = Worker(
        spec=spec.model_copy(update={"files": tuple(files)}),
        job_name="job",
        job_uid=uid,
        in_pod=True,
        node_names=frozenset(),
        slots=1,
        job_slots=1,
        slot_memory=2**28,
        scratch=Path(spec.output.path).parent,
        shuffle_token="token",
    )
    run_abort(
        Assignment(
            worker=worker,
            attempt=Attempt.parse("0-abort-0-0"),
            briefing=Briefing(),
            scratch=worker.scratch,
            pulse=lambda *_, **__: None,
            own_shuffle_port=0,
            sources=tuple,
        )
    )


def test_a_folder_that_was_given_to_no_job_stays(spec, staged):
    abort(spec, staged.entries, "any")
    assert Path(staged.entries[0].path).read_text() == "rows"


def test_files_go_with_their_own_job_and_not_with_a_copy_of_it(spec, staged):
    staged.give_to("original")

    abort(spec, staged.entries, "copy")
    assert Path(staged.entries[0].path).read_text() == "rows"

    abort(spec, staged.entries, "original")
    assert not Path(staged.folder).exists()
