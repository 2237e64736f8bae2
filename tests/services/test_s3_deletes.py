"""Deletes that come late, against a real S3 server."""

import traceback
from contextlib import suppress
from datetime import timedelta

import pytest
from botocore import auth
from botocore.exceptions import EndpointConnectionError
from botocore.httpsession import URLLib3Session

from podreduce.model.errors import JobError, StorageError
from podreduce.storage.s3 import deletes
from tests.services.seaweed import place_in, staged, storage_at
from tests.storage.jobs import markers

OLD = {"part-00000": "old", "part-00001": "old"}
NEW = {"part-00000": "new"}


@pytest.fixture
def place(endpoint, tmp_path, monkeypatch):
    monkeypatch.setattr(deletes, "LIFE_SECONDS", 2)
    monkeypatch.setattr(deletes, "MARGIN_SECONDS", 1)
    return place_in(endpoint, tmp_path.name)


@pytest.fixture
def freeze(monkeypatch):
    """Acts between the check and the first delete of a name, and notes the store's answer."""
    send = URLLib3Session.send

    def before_deleting(name, act):
        acts, answers = [act], []

        def send_late(session, request):
            if not (request.method == "DELETE" and f"/{name}?" in request.url and acts):
                return send(session, request)
            acts.pop()()
            answer = send(session, request)
            answers.append(answer.status_code)
            return answer

        monkeypatch.setattr(URLLib3Session, "send", send_late)
        return answers

    return before_deleting


@pytest.mark.parametrize("name", ["_SUCCESS", "part-00001"])
@pytest.mark.parametrize("is_superseded", [False, True])
def test_a_frozen_committer_destroys_nothing(place, freeze, monkeypatch, name, is_superseded):
    """The next job writes the same bytes again, and the worker's clock is a minute fast."""

    def move_on():
        if is_superseded:
            frozen.commit(1)
            assert place.published() == NEW | markers("frozen")
        place.job("next", OLD, overwrite=True).commit()

    now = auth.get_current_datetime
    monkeypatch.setattr(auth, "get_current_datetime", lambda: now() + timedelta(minutes=1))
    monkeypatch.setattr("podreduce.storage.staging.claims.LEASE_SECONDS", -1)
    place.job("old", OLD).commit()
    frozen, answers = place.job("frozen", NEW, overwrite=True), freeze(name, move_on)
    with suppress(JobError):
        frozen.commit()
    assert (answers, place.published(), staged(place)) == ([403], OLD | markers("next"), [])


def test_a_delete_that_expires_while_it_is_wanted_is_signed_again(place, freeze):
    place.put({"part": "old"})
    answers = freeze("part", place.filesystem.outlast_deletes)
    place.filesystem.delete_if(f"{place.url}/part", lambda: True)
    assert (answers, place.files()) == ([403], {})


def test_a_delete_that_is_in_time_spares_other_bytes(place, freeze, monkeypatch):
    monkeypatch.setattr(deletes, "LIFE_SECONDS", 600)
    place.put({"part": "old"})
    answers = freeze("part", lambda: place.put({"part": "new"}))
    place.filesystem.delete_if(f"{place.url}/part", lambda: not answers)
    assert (answers, place.files()) == ([412], {"part": "new"})


def test_an_unanswered_delete_is_waited_out_and_never_quoted(place, endpoint, monkeypatch):
    send, held = URLLib3Session.send, []

    def hold_deletes(session, request):
        if request.method != "DELETE":
            return send(session, request)
        held.append(request)
        raise EndpointConnectionError(endpoint_url=request.url)

    place.put({"part": "old"})
    monkeypatch.setattr(URLLib3Session, "send", hold_deletes)
    store = storage_at(endpoint, patience=0.1).filesystem(place.url)
    with pytest.raises(StorageError, match="/part: a delete failed") as failure:
        store.delete_if(f"{place.url}/part", lambda: True)
    assert "X-Amz" not in "".join(traceback.format_exception(failure.value))
    assert send(URLLib3Session(), held[0]).status_code == 403


def test_without_credentials_only_an_overwrite_is_refused(place, monkeypatch):
    place.job("old", OLD).commit()
    job = place.job("job", NEW, overwrite=True)
    # The server takes no unsigned requests, so the clients that exist keep their credentials.
    monkeypatch.setattr(place.filesystem._client.connection, "credentials", None)
    with pytest.raises(JobError, match="needs credentials"):
        job.commit()
    job.staging().discard()
    assert place.files() == {f"out/{path}": text for path, text in (OLD | markers("old")).items()}


def test_removing_a_marker_spares_a_file_that_arrives_meanwhile(place, monkeypatch):
    place.put({"root/claim": "a rival's"})
    monkeypatch.setattr(place.filesystem, "children", lambda url: [])
    place.filesystem.delete_if_empty(f"{place.url}/root")
    assert place.files() == {"root/claim": "a rival's"}
