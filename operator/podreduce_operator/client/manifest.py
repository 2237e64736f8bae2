"""Reads a job from a manifest or a Python file, and applies the command line's options."""

import json
import re
import symtable
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import podreduce
from podreduce.model.pod import API_VERSION
from podreduce.model.spec.job import JobSpec
from podreduce.pipeline.imports import modules_beside, name_from_file, read_source
from podreduce.pipeline.source_file import with_modules
from podreduce.tracker.forking import expect_pipeline
from podreduce_operator.client.errors import InvalidJobError
from podreduce_operator.client.validation import validate_spec

KIND = "MapReduceJob"
_IMPORTS_MRJOB = re.compile(r"^(from|import) mrjob\.job\b", re.MULTILINE)


class Job(NamedTuple):
    metadata: dict[str, Any]
    spec: JobSpec

    @property
    def name(self) -> str:
        return str(self.metadata.get("name") or self.metadata.get("generateName") or "job")


def load_job(
    job: Path,
    *,
    inputs: Sequence[str] = (),
    output: str | None = None,
    input_format: str | None = None,
    output_format: str | None = None,
    overwrite: bool = False,
    reducers: int | None = None,
    files: Sequence[str] = (),
    params: Sequence[str] = (),
    resumable: bool = False,
    redo: Sequence[str] = (),
    keep_finished: bool = False,
    runs_here: bool = False,
) -> Job:
    is_pipeline = not (inputs or output) and defines_job(job)
    if is_pipeline:
        metadata, spec = _read_pipeline(job, params, files, runs_here)
    else:
        metadata, spec = _read_script(job) if job.suffix == ".py" else _read_manifest(job)
    if job.suffix == ".py" and not (is_pipeline or (inputs and output)):
        raise InvalidJobError(
            f"{job} is a Python file, so it needs both --input and --output, or else neither and "
            "a pipeline at its top level: job = podreduce.Job(...)"
        )
    is_in_code = is_pipeline or not (inputs or spec.get("inputs"))
    if is_in_code and (input_format or output_format or overwrite or reducers is not None):
        raise InvalidJobError(
            "--input-format, --output-format, --overwrite and --reducers can't be used with a "
            "pipeline: pass format= and overwrite= to its read() and write() instead"
        )
    resuming = {"resumable": resumable, "redo": list(redo), "keepFinished": keep_finished}
    spec |= {name: value for name, value in resuming.items() if value}
    try:
        if inputs:
            spec["inputs"] = _replace_paths(spec.get("inputs", []), inputs)
        for source in spec.get("inputs", []) if input_format else ():
            source["format"] = input_format
        _override_outputs(spec, {"path": output, "format": output_format, "overwrite": overwrite})
        if reducers is not None:
            spec.setdefault("steps", [{}])[-1]["reducers"] = reducers
        if files and not is_pipeline:
            spec.setdefault("files", []).extend({"path": path} for path in files)
        if params:
            spec.setdefault("params", {}).update(map(_parse_param, params))
    except (TypeError, AttributeError, LookupError):
        # The manifest itself has the wrong shape, which validation puts better.
        validate_spec(spec, job)
        raise
    valid = validate_spec(spec, job)
    modules = modules_beside(job) if job.suffix == ".py" and not is_pipeline else []
    return Job(metadata, valid.model_copy(update={"files": with_modules(valid.files, modules)}))


def defines_job(path: Path) -> bool:
    """Whether it is a Python file whose top level gives `job` a value."""
    if path.suffix != ".py":
        return False
    try:
        names = symtable.symtable(_read_script(path)[1]["code"], str(path), "exec").get_symbols()
    except (SyntaxError, ValueError) as error:
        raise InvalidJobError(f"the job's code can't be loaded: {error}") from None
    return any(n.get_name() == "job" and (n.is_assigned() or n.is_imported()) for n in names)


def named(job: Job, source: Path, name: str | None = None) -> Job:
    """A job with no name of its own takes its file's, in the letters that Kubernetes allows."""
    metadata = job.metadata
    if not name and (
        metadata.get("generateName") or metadata.get("name", source.stem) != source.stem
    ):
        return job
    name = name or name_from_file(source)
    others = {key: value for key, value in metadata.items() if key not in ("name", "generateName")}
    return job._replace(metadata={"generateName" if name.endswith("-") else "name": name} | others)


def _replace_paths(written: list[dict[str, Any]], paths: Sequence[str]) -> list[dict[str, Any]]:
    """Keeps each input's format and mapper."""
    if len(written) > 1 and len(written) != len(paths):
        raise InvalidJobError(f"the job has {len(written)} inputs: give --input once for each")
    sources = written if len(written) > 1 else (written or [{}]) * len(paths)
    return [source | {"path": path} for source, path in zip(sources, paths, strict=True)]


def _override_outputs(spec: dict[str, Any], options: dict[str, Any]) -> None:
    if given := {name: value for name, value in options.items() if value}:
        outputs = spec.get("outputs") or [spec.setdefault("output", {})]
        if "path" in given and len(outputs) > 1:
            raise InvalidJobError(f"the job has {len(outputs)} outputs, so --output is ambiguous")
        for output in outputs:
            output.update(given)


def _parse_param(param: str) -> tuple[str, Any]:
    name, equals, value = param.partition("=")
    if not equals:
        raise InvalidJobError(f"--param {param}: write it as NAME=VALUE")
    try:
        return name, json.loads(value, parse_constant=str)
    except ValueError:
        return name, value


def _read_script(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    code = read_source(path)
    if _IMPORTS_MRJOB.search(code):
        raise InvalidJobError(
            f"{path} is an mrjob script: use `podreduce mrjob {path} INPUT --output-dir DIR`"
        )
    return {"name": path.stem}, {"code": code}


def _read_pipeline(
    path: Path, params: Sequence[str], files: Sequence[str], runs_here: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    if runs_here:
        expect_pipeline()
    # The first task of a local run checks the inputs just as soon.
    values = dict(map(_parse_param, params))
    job = podreduce.Job.load(path, check_inputs=not runs_here, params=values, files=files)
    return {"name": job.name or path.stem}, job.spec().to_json()


def _read_manifest(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    from podreduce_operator.client.yaml_files import read_documents

    documents = [document for document in read_documents(path) if isinstance(document, dict)]
    jobs = [document for document in documents if document.get("kind") == KIND]
    if len(jobs) != 1:
        raise InvalidJobError(f"{path} must hold one object of kind {KIND}, and has {len(jobs)}")
    [job] = jobs
    if job.get("apiVersion") != API_VERSION:
        raise InvalidJobError(f"{path}: apiVersion must be {API_VERSION}")
    if unknown := job.keys() - {"apiVersion", "kind", "metadata", "spec", "status"}:
        raise InvalidJobError(f"{path}: {unknown.pop()}: unknown field; does it belong under spec?")
    metadata, spec = job.get("metadata") or {"name": path.stem}, job.get("spec")
    if not (isinstance(metadata, dict) and isinstance(spec, dict)):
        raise InvalidJobError(f"{path}: metadata and spec must be mappings")
    if not all(isinstance(metadata.get(key) or {}, dict) for key in ("labels", "annotations")):
        raise InvalidJobError(f"{path}: metadata.labels and metadata.annotations must be mappings")
    return metadata, spec
