"""Listings, which are read to their end however the store divides them into pages."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from podreduce.model.errors import StorageError
from podreduce.storage.s3.client import Client, key_of
from podreduce.storage.streams import FileInfo

_FOLDER_MARKERS = ("/", "_$folder$")
"""How the keys end of the empty objects with which other tools mark a folder."""


def list_prefix(client: Client, url: str, prefix: str, **options: object) -> Iterator[FileInfo]:
    """Objects and common prefixes, by their keys as they are. Errors name `url`."""
    bucket_url = f"{url.partition('://')[0]}://{client.bucket}"
    following = {"NextContinuationToken": "ContinuationToken"}
    for page in _pages(client, "list_objects_v2", url, following, Prefix=prefix, **options):
        for entry in page.get("Contents", ()):
            key, size = entry["Key"], entry["Size"]
            if not size and key.endswith(_FOLDER_MARKERS):
                yield folder(f"{bucket_url}/{key}")
            else:
                yield describe(f"{bucket_url}/{key}", size, entry)
        for entry in page.get("CommonPrefixes", ()):
            yield folder(f"{bucket_url}/{entry['Prefix']}")


def first_under(client: Client, url: str, prefix: str) -> FileInfo | None:
    return next(list_prefix(client, url, prefix, MaxKeys=1), None)


def find_in_listing(client: Client, url: str) -> FileInfo | None:
    """For when HEAD answers 403, which Amazon S3 does for a missing key too under some policies."""
    first = first_under(client, url, key_of(url))
    return first if first and first.url == url else None


def list_versions(client: Client, url: str, prefix: str) -> tuple[list[Any], list[Any]]:
    """The versions that are no longer current, and the delete markers."""
    following = {"NextKeyMarker": "KeyMarker", "NextVersionIdMarker": "VersionIdMarker"}
    versions, markers = [], []
    for page in _pages(client, "list_object_versions", url, following, Prefix=prefix):
        versions += [entry for entry in page.get("Versions", ()) if not entry["IsLatest"]]
        markers += page.get("DeleteMarkers", ())
    return versions, markers


def folder(url: str) -> FileInfo:
    return FileInfo(url, 0, 0, is_folder=True)


def describe(url: str, size: int, fields: dict[str, Any]) -> FileInfo:
    """`fields` are an entry of a listing, or the response to a HEAD or a GET."""
    modified: datetime = fields["LastModified"]
    # A listing may give milliseconds, where a header gives whole seconds.
    nanoseconds = int(modified.timestamp()) * 10**9
    return FileInfo(url, size, nanoseconds, version=fields.get("ETag", "").strip('"').encode())


def _pages(
    client: Client, operation: str, url: str, following: dict[str, str], **parameters: object
) -> Iterator[dict[str, Any]]:
    """Only `IsTruncated: false` ends a listing. botocore's paginators also end on a bad page.

    `following` maps the fields that say where the next page starts to the request's parameters.
    """
    start: dict[str, str] = {}
    while True:
        try:
            page = client.call(operation, url, **parameters, **start)
        except FileNotFoundError:
            page = {}
        if "IsTruncated" not in page:
            raise StorageError(f"{url}: the server's answer is not a listing: check s3.endpoint")
        yield page
        if not page["IsTruncated"]:
            return
        previous, start = (
            start,
            {following[name]: page[name] for name in following if page.get(name)},
        )
        if not start or start == previous:
            raise StorageError(f"{url}: the store cut a listing short, and gave no next page")
        client.context.pulse()
