"""Makes a job from a Hadoop Streaming or mrjob command, plus settings from a file."""

import re
from pathlib import Path
from typing import Any

from podreduce_operator.client.errors import ClientError
from podreduce_operator.client.manifest import Job
from podreduce_operator.client.validation import validate_spec
from podreduce_operator.compat.streaming import Translated


def job_of(translated: Translated, settings: Path | None) -> Job:
    spec = _merged(translated.spec, _read_settings(settings) if settings else {})
    name = "-".join(re.findall("[a-z0-9]+", translated.name.lower()))[:40].strip("-")
    return Job({"generateName": f"{name or 'job'}-"}, validate_spec(spec, translated.name))


def _read_settings(path: Path) -> dict[str, Any]:
    from podreduce_operator.client.yaml_files import read_documents

    match read_documents(path):
        case [] | [None]:
            return {}
        case [dict() as settings]:
            return settings
    raise ClientError(f"{path} must hold fields of the spec, such as workers")


def _merged(fields: Any, settings: Any) -> Any:
    """Mappings are merged and lists joined. Elsewhere the settings win."""
    if isinstance(fields, dict) and isinstance(settings, dict):
        return fields | {name: _merged(fields.get(name), value) for name, value in settings.items()}
    if isinstance(fields, list) and isinstance(settings, list):
        return fields + settings
    return settings
