"""Objects on standard output, in kubectl's `-o` formats."""

import json
from typing import Any

import click
import yaml

from podreduce_operator.client.manifest import Job
from podreduce_operator.client.shipment import prepare_shipment
from podreduce_operator.client.submission import manifest_of


class _Dumper(yaml.SafeDumper):
    """Writes code as a block of lines."""


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, "|" if "\n" in text else None
    ),
)


def print_object(body: dict[str, Any], style: str) -> None:
    """JSON and YAML both spell out control characters."""
    if style == "json":
        click.echo(json.dumps(body, indent=2, default=str))
    elif style == "yaml":
        click.echo(yaml.dump(body, Dumper=_Dumper, sort_keys=False, allow_unicode=True), nl=False)
    else:
        for job in body.get("items", [body]):
            metadata = job["metadata"]
            click.echo(f"mapreducejob/{metadata.get('name') or metadata.get('generateName')}")


def print_manifest(job: Job, style: str, staging: str | None = None) -> None:
    """Needs no cluster. Small files from this machine are inside it."""
    shipment = prepare_shipment(job.spec, staging)
    if shipment.has_parcel:
        click.echo("The job's files don't fit in a manifest: only `submit` sends them.", err=True)
    print_object(manifest_of(job._replace(spec=shipment.spec)), style)
