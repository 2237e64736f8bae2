"""Finds the output that an argument stands for: a path, or the name of a job on the cluster."""

from collections.abc import Iterator
from pathlib import Path

from podreduce.model.errors import AttemptError
from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.tables import CatalogSpec
from podreduce.model.status import JobPhase
from podreduce.storage import Storage
from podreduce_operator.client.errors import ClientError
from podreduce_operator.local.files import is_plain
from podreduce_operator.local.results import Results, table_content
from podreduce_operator.monitor.view import JobView


def is_path(source: str, connection: dict[str, str | None]) -> bool:
    """A bare word is a path if it exists here, and no cluster option says otherwise."""
    is_here = Path(source).exists() and not any(connection.values())
    return not source.startswith("mapreducejob/") and ("/" in source or is_here)


def find_results(source: str, connection: dict[str, str | None]) -> Results:
    return Results(source) if is_path(source, connection) else _results_of_job(source, connection)


def catalog_table(name: str, catalog: str) -> Iterator[bytes]:
    """The rows of an Iceberg table. `catalog` is a URI, or the name of a configured one."""
    try:
        spec = CatalogSpec(uri=catalog) if "://" in catalog else CatalogSpec(name=catalog)
    except ValueError:
        raise ClientError("--catalog takes a name, or a URI with no password in it") from None
    return table_content(Storage(), path=name, format="iceberg", catalog=spec)


def _results_of_job(name: str, connection: dict[str, str | None]) -> Results:
    # Imported here, since the client takes longer to load than most paths take to print.
    from podreduce_operator.client.kube import Cluster

    job = Cluster(**connection).job(name)
    view, spec = JobView.of(job), JobSpec.model_validate(job["spec"])
    if view.status.phase is not JobPhase.SUCCEEDED:
        raise ClientError(f"{view.name} is {view.status.phase}, so it has no output")
    if len(spec.all_outputs) != 1:
        raise ClientError(
            f"name one of {view.name}'s outputs by its path. {view.status.conditions[0].message}"
        )
    path = spec.all_outputs[0].path
    results = Results(path, spec)
    if spec.all_outputs[0].adds and (not is_plain(path) or Path(path).exists()):
        return results  # Other jobs' rows belong there too.
    try:
        is_its_own = results.history().get("uid") == view.uid
    except AttemptError:
        if not is_plain(path):
            raise
        raise ClientError(
            f"{path} is on one of the job's volumes, which this machine doesn't have: "
            f"run `podreduce cat {path}` in a pod that mounts it"
        ) from None
    if not is_its_own:
        raise ClientError(f"{path} was overwritten by another job. Give the path to read that")
    return results
