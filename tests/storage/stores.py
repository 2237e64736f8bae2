"""A stand-in for an object store, and a way to act between any two calls to a storage."""

import copy
import time

from podreduce.storage import FileInfo, Reader, Storage, StorageContext, Writer
from podreduce.storage.object_store import ObjectStore
from podreduce.storage.streams import FileChangedError


class MemoryStore(ObjectStore):
    parallel_calls = 1

    def __init__(self):
        super().__init__(StorageContext())
        self.objects = {}
        self.waits = []
        """Time passes only here: a delete expires with the first wait after it was signed."""

    def status(self, url):
        if url in self.objects:
            data, modified = self.objects[url]
            return FileInfo(url, len(data), modified)
        return FileInfo(url, 0, 0, is_folder=True) if self._under(url) else None

    def list_folder(self, url):
        if not self._under(url):
            raise FileChangedError(url, "was removed")
        names = {key.removeprefix(url + "/").partition("/")[0] for key in self._under(url)}
        return [MemoryStore.status(self, f"{url}/{name}") for name in sorted(names)]

    def open(self, file, start=0, length=None):
        return _MemoryReader(self, file, start)

    def create(self, url):
        return _MemoryWriter(self, url)

    def put_if_absent(self, url, data):
        if url in self.objects:
            raise FileExistsError(url)
        self.write_bytes(url, data)

    def copy(self, source, target):
        if source not in self.objects:
            raise FileNotFoundError(source)
        self.objects[target] = (self.objects[source][0], time.time_ns())

    def delete(self, url):
        for key in [url, *self._under(url)]:
            self.objects.pop(key, None)

    def delete_if_empty(self, url):
        pass

    def delete_if(self, url, is_wanted):
        signed_at = len(self.waits)
        if is_wanted() and not self.send_delete(url, signed_at):
            self.delete_if(url, is_wanted)

    def send_delete(self, url, signed_at):
        if is_in_time := signed_at == len(self.waits):
            self.objects.pop(url, None)
        return is_in_time

    def outlast_deletes(self):
        self.waits.append("waited")

    def _under(self, url):
        return [key for key in self.objects if key.startswith(url + "/")]


class _MemoryReader(Reader):
    def __init__(self, store, file, start):
        super().__init__(file, start, store.status, store.context.traffic)
        self._objects = store.objects

    def _read_at(self, position, size):
        self._check_unchanged()
        return self._objects.get(self.file.url, (b"",))[0][position : position + size]


class _MemoryWriter(Writer):
    def __init__(self, store, url):
        super().__init__(url)
        self._objects, self._data = store.objects, b""

    def _send(self, data):
        self._data += data

    def _finish(self):
        self._objects[self.url] = (self._data, time.time_ns())

    def _release(self):
        pass


def storage_on(filesystem):
    storage = Storage()
    storage.filesystem = lambda url: filesystem
    return storage


CALLS = ("status", "list_folder", "open", "make_folders", "rename", "copy", "delete", "touch")
CALLS += ("replace", "send_delete", "outlast_deletes")


def watched(filesystem, before_call):
    """The same files, with `before_call` run before each call, and in the middle of each write."""
    if isinstance(filesystem, MemoryStore):
        view = MemoryStore()
        view.objects, view.waits = filesystem.objects, filesystem.waits
    else:
        view = copy.copy(filesystem)

    def announced(method):
        def call(*arguments, **options):
            before_call()
            return method(*arguments, **options)

        return call

    def create(url, create=view.create):
        writer = create(url)
        send = writer._send
        writer._send = lambda data: (send(data[:1]), announced(send)(data[1:]))
        writer._finish = announced(writer._finish)
        return writer

    for name in filter(lambda name: hasattr(view, name), CALLS):
        setattr(view, name, announced(getattr(view, name)))
    view.create = announced(create)
    return view
