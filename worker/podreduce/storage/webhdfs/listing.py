"""A folder's complete listing, as the FileStatus objects of WebHDFS."""

from typing import Any

from podreduce.model.errors import StorageError
from podreduce.storage.streams import FileChangedError
from podreduce.storage.webhdfs.client import Client
from podreduce.storage.webhdfs.wire import UnsupportedError

DEFAULT_PAGE = 1000
"""The entries that a NameNode lists at a time, unless `dfs.ls.limit` is set."""


def list_statuses(client: Client, url: str) -> list[Any]:
    try:
        statuses = _list(client, url)
    except (FileNotFoundError, FileExistsError):
        raise FileChangedError(url, "was removed") from None
    if not all(status["pathSuffix"] for status in statuses):  # A file lists itself, unnamed.
        raise FileChangedError(url, "became a file")
    return statuses


def _list(client: Client, url: str) -> list[Any]:
    if client.namenode.lists_in_pages:
        try:
            return _list_in_pages(client, url)
        except UnsupportedError:
            client.namenode.lists_in_pages = False
    return _list_at_once(client, url)


def _list_in_pages(client: Client, url: str) -> list[Any]:
    statuses: list[Any] = []
    while True:
        # With a capital in any parameter's name, the NameNode decodes the values twice.
        after = {"startafter": statuses[-1]["pathSuffix"]} if statuses else {}
        page = client.call("GET", url, op="LISTSTATUS_BATCH", **after)["DirectoryListing"]
        statuses += page["partialListing"]["FileStatuses"]["FileStatus"]
        if not page["remainingEntries"]:
            return statuses
        client.context.pulse()


def _list_at_once(client: Client, url: str) -> list[Any]:
    """Checks the listing against the folder's own count of its entries.

    A router sorts names that aren't ASCII differently from a NameNode, and silently drops some
    when it joins the NameNode's pages.
    """
    counts: list[int] = []
    for _ in range(2):  # The folder may have grown between the listing and the first count.
        statuses = list(client.call("GET", url, op="LISTSTATUS")["FileStatuses"]["FileStatus"])
        counts.append(client.status(url).get("childrenNum", 0))
        if _accounts_for(statuses, min(counts)):
            return statuses
    raise StorageError(
        f"{url} has {min(counts)} entries, but the server lists only {len(statuses)}. A router "
        "does that to a large folder with names that aren't ASCII: use the NameNode's own address"
    )


def _accounts_for(statuses: list[Any], count: int) -> bool:
    """A mount with several destinations counts each of its subfolders once for each of them."""
    missing = count - len(statuses)
    folders = sum(status["type"] == "DIRECTORY" for status in statuses)
    return missing <= 0 or (count <= DEFAULT_PAGE and folders > 0 and missing % folders == 0)
