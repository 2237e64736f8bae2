"""A bucket as a filesystem."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from podreduce.model.errors import JobError, Reason, StorageError
from podreduce.model.quantity import MIB
from podreduce.model.spec.storage import S3Spec
from podreduce.storage.context import StorageContext
from podreduce.storage.filesystem import Inspect, ignore_names
from podreduce.storage.object_store import TOUCHED, ObjectStore
from podreduce.storage.s3 import deletes, listing
from podreduce.storage.s3.client import Client, DeniedError, key_of
from podreduce.storage.s3.streams import S3Reader, S3Writer, with_checksum
from podreduce.storage.streams import FileChangedError, FileInfo, Reader, Writer
from podreduce.storage.urls import join, relative_to

log = logging.getLogger(__name__)


class S3FileSystem(ObjectStore):
    largest_part = 5 * 1024 * MIB  # The most that S3 copies in one step.

    def __init__(self, scheme: str, bucket: str, spec: S3Spec, context: StorageContext) -> None:
        super().__init__(context)
        if not re.fullmatch(r"[\w.-]+", bucket):
            raise JobError(
                Reason.INVALID_JOB,
                f"only a bucket's name may follow {scheme}://. "
                "An address goes in s3.endpoint, and credentials in s3.secret",
            )
        self._client = Client(bucket, spec, context)

    def status(self, url: str) -> FileInfo | None:
        if found := self._object(url):
            return found
        is_folder = listing.first_under(self._client, url, _prefix_of(url)) or not key_of(url)
        return listing.folder(url) if is_folder else None

    def _object(self, url: str) -> FileInfo | None:
        if not key_of(url):
            return None
        try:
            found = self._client.call("head_object", url, Key=key_of(url))
        except FileNotFoundError:
            return None
        except DeniedError:
            # A policy for `logs/*` hides the bare key `logs`, which then means only the folder.
            with suppress(DeniedError):
                return listing.find_in_listing(self._client, url)
            return None
        return listing.describe(url, found["ContentLength"], found)

    def list_folder(self, url: str) -> list[FileInfo]:
        entries = self._list_existing(url, Delimiter="/")
        return _without_markers(url, entries)

    def children(self, url: str) -> list[FileInfo]:
        return _without_markers(url, self._list(url, Delimiter="/"))

    def walk(
        self,
        url: str,
        wanted: Callable[[str], bool] = lambda _: True,
        inspect: Inspect = ignore_names,
    ) -> list[FileInfo]:
        files, folders = [], defaultdict[str, set[str]](set)
        for entry in self._list_existing(url):
            path = url
            for name in filter(None, relative_to(url, entry.url).split("/")):
                folders[path].add(name)
                if not wanted(name):
                    break
                path = join(path, name)
            else:
                files += [] if entry.is_folder else [entry]
        for folder, names in folders.items():
            inspect(folder, names)
        return sorted(files)

    def _list(self, url: str, **options: str) -> list[FileInfo]:
        return list(listing.list_prefix(self._client, url, _prefix_of(url), **options))

    def _list_existing(self, url: str, **options: str) -> list[FileInfo]:
        entries = self._list(url, **options)
        if not entries and key_of(url) and not self._is_empty_folder(url):
            raise FileChangedError(url, "was removed")
        return entries

    def _is_empty_folder(self, url: str) -> bool:
        """Some stores keep listing a folder whose objects were all deleted."""
        with suppress(DeniedError):
            entries = listing.list_prefix(self._client, url, key_of(url), Delimiter="/")
            return any(entry.url == f"{url}/" for entry in entries)
        return False

    def open(self, file: FileInfo, start: int = 0, length: int | None = None) -> Reader:
        wanted = range(start, file.size if length is None else start + length)
        return S3Reader(self._client, file, wanted, self.status)

    def create(self, url: str) -> Writer:
        return S3Writer(self._client, url)

    def put_if_absent(self, url: str, data: bytes) -> None:
        if self._object(url):  # Some stores ignore the condition.
            raise FileExistsError(url)
        self._client.call(
            "put_object", url, Key=key_of(url), IfNoneMatch="*", **with_checksum(data)
        )

    def copy(self, source: str, target: str) -> None:
        # The renewal of a claim must not wait as long as a large copy may.
        call = self._client.call if target.endswith(TOUCHED) else self._client.call_slow
        origin = {"Bucket": self._client.bucket, "Key": key_of(source)}
        try:
            call("copy_object", target, Key=key_of(target), CopySource=origin)
        except (FileNotFoundError, StorageError, DeniedError):
            # Stores differ in how they refuse a source that is gone.
            if not self.status(source):
                raise FileNotFoundError(source) from None
            raise

    def delete(self, url: str) -> None:
        """Removes old versions too: it is only for podreduce's own files."""
        if self._object(url):
            target, inside = key_of(url), set()
        else:
            target = _prefix_of(url)
            inside = {key_of(entry.url) for entry in self._list(url)} - {target}
        answers = self.each(lambda key: self._delete_key(url, key), sorted(inside))
        answers.append(self._delete_key(url, target))
        if any(answer.get("DeleteMarker") for answer in answers):  # The bucket keeps versions.
            try:
                self._delete_old_versions(url, target)
            except DeniedError:
                rights = "s3:ListBucketVersions and s3:DeleteObjectVersion"
                log.warning("Old versions of %s remain: the job lacks the right %s", url, rights)

    def delete_if_empty(self, url: str) -> None:
        """Removes the folder's marker, and the versions that an interrupted `delete` has left.

        A file that arrives meanwhile is not touched.
        """
        if not self.children(url):
            # The job may lack these rights, and the store these calls.
            with suppress(JobError, StorageError):
                self._delete_key(url, _prefix_of(url))
                self._delete_old_versions(url, _prefix_of(url))

    def _delete_key(self, url: str, key: str, **version: str) -> Any:
        with suppress(FileNotFoundError):
            return self._client.call("delete_object", url, Key=key, **version)
        return {}

    def _delete_old_versions(self, url: str, prefix: str) -> None:
        """`prefix` is one object's key, or a folder's with its slash."""

        def delete(version: Any) -> None:
            if prefix.endswith("/") or version["Key"] == prefix:
                self._delete_key(url, version["Key"], VersionId=version["VersionId"])

        # The markers go last, since removing one makes the version below it current again.
        for versions in listing.list_versions(self._client, url, prefix):
            self.each(delete, versions)

    def delete_if(self, url: str, is_wanted: Callable[[], bool]) -> None:
        self._client.retry(lambda: deletes.delete_if(self._client, url, is_wanted))

    def encryption_key(self, url: str) -> str | None:
        key: str | None = self._client.call("head_object", url, Key=key_of(url)).get("SSEKMSKeyId")
        return key

    def outlast_deletes(self) -> None:
        deletes.outlast_deletes(self.context.pulse)


def _prefix_of(folder: str) -> str:
    key = key_of(folder)
    return f"{key}/" if key else ""


def _without_markers(folder: str, entries: list[FileInfo]) -> list[FileInfo]:
    """A folder is listed by its common prefix, which ends in a slash."""
    return [
        entry._replace(url=entry.url.removesuffix("/"))
        for entry in entries
        if not entry.is_folder
        or (entry.url.endswith("/") and key_of(entry.url) != _prefix_of(folder))
    ]
