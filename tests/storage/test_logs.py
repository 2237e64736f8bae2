import json
import stat
from pathlib import Path

from podreduce.model.attempts import Attempt, Kind
from podreduce.storage import Storage
from podreduce.storage.staging import logs
from podreduce.tracker.attempt_log import END_BYTES, PrintedText
from tests.storage.jobs import Place


def test_a_long_log_keeps_its_start_and_its_end():
    printed = PrintedText()
    for piece in (b"first\n", *[b"x" * 1000] * 100, b"last\n"):
        printed.add(piece)
    text = bytes(printed)
    assert text.startswith(b"first\n") and text.endswith(b"last\n")
    assert f"{100_011 - 2 * END_BYTES:,} bytes left out".encode() in text


def test_failed_attempts_get_the_room_first_and_the_kept_logs_are_private(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "MAX_BYTES", 10)
    job = Place(Storage().filesystem("/"), str(tmp_path)).job("a", {})
    layout = job.staging().layout
    for task in range(3):
        logs.stage(layout, Attempt(1, Kind.MAP, task, 0), b"12345", has_failed=task == 2)
    found = logs.gather(layout, ["read", "count"])
    assert len(found) == 2
    assert ("1-map-2-0", "count", True, "12345") in found

    logs.keep_beside(layout, found)
    job.staging().discard()
    kept = Path(logs.file_beside(layout))
    assert len(json.loads(kept.read_text())["logs"]) == 2
    assert stat.S_IMODE(kept.parent.stat().st_mode) == 0o700
    logs.keep_beside(layout, [])
    assert not list(tmp_path.iterdir())
