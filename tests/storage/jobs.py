"""Jobs reduced to what they do in staging."""

import posixpath

from podreduce.model.attempts import Attempt, Kind, pack_attempts
from podreduce.model.errors import JobError
from podreduce.model.orders import RoundResult
from podreduce.model.spec.output import OutputSpec
from podreduce.model.totals import Stat, Totals
from podreduce.storage import Staging
from tests.storage.stores import storage_on, watched

PLAN = Attempt(0, Kind.PLAN, 0, 0)


class Place:
    """A folder on some storage, in which jobs write the output `out`."""

    def __init__(self, filesystem, url):
        self.filesystem, self.url, self.output = filesystem, url, f"{url}/out"
        filesystem.make_folders(url)

    def put(self, files):
        for path, text in files.items():
            self.filesystem.make_folders(posixpath.dirname(f"{self.url}/{path}"))
            self.filesystem.write_bytes(f"{self.url}/{path}", text.encode())

    def files(self, folder=""):
        url = f"{self.url}/{folder}".rstrip("/")
        tree = self.filesystem.tree(url) if self.filesystem.status(url) else {}
        return {path: self.filesystem.read_bytes(file.url).decode() for path, file in tree.items()}

    def published(self):
        return self.files("out")

    def leftovers(self):
        return [entry.name for entry in self.filesystem.children(self.url) if entry.name != "out"]

    def job(self, uid, parts=None, finish=None, **output):
        """With `parts`, the job has run up to its commit."""
        job = Job(self, uid, OutputSpec(**{"path": self.output} | output), finish)
        if parts is not None:
            job.start()
            job.write(parts)
        return job


class Job:
    def __init__(self, place, uid, spec, finish):
        self._place, self._uid, self._spec, self._finish = place, uid, spec, finish
        self.result = RoundResult(round=0, plan=0)

    def staging(self, before_call=None):
        return Staging(self._storage(before_call), self._spec, self._uid)

    def start(self, before_call=None, plan=PLAN):
        staging = self.staging(before_call)
        staging.open()
        staging.write_plan(plan, b"the plan")

    def write(self, parts):
        """The first task is run twice, and only its second attempt is accepted."""
        accepted = {task: int(task == 0) for task in range(len(parts))}
        for task, (path, text) in enumerate(parts.items()):
            for number in range(accepted[task] + 1):
                folder = self.staging().folder(Attempt(0, Kind.REDUCE, task, number))
                with folder.create(path) as file:
                    file.write(text.encode() if number == accepted[task] else b"not accepted")
                folder.write_manifest()
        totals = Totals(stats={Stat.STAGED_FILES: len(parts)})
        self.result = RoundResult(round=0, plan=0, reduces=pack_attempts(accepted), totals=totals)

    def commit(self, number=0, before_call=None):
        storage = self._storage(before_call)
        finish = self._finish and (lambda parts, folder: self._finish(storage, parts, folder))
        staging = Staging(storage, self._spec, self._uid)
        try:
            staging.commit(number, staging.files(self.result), {}, finish)
        except JobError:  # As in the commit task.
            if not staging.is_committed():
                raise
            staging.discard()

    def _storage(self, before_call):
        filesystem = self._place.filesystem
        return storage_on(watched(filesystem, before_call) if before_call else filesystem)


def markers(uid):
    return {"_SUCCESS": "", "_history.json": f'{{"uid": "{uid}"}}\n'}


class Killed(BaseException):
    pass


class AtCall:
    """Runs `action` before call number `step`. Without an action, no call is made from then on."""

    def __init__(self, step, action=None):
        self._left, self._action = step, action

    @property
    def was_reached(self):
        return self._left < 0

    def __call__(self):
        self._left -= 1
        if self._action and self._left == -1:
            self._action()
        elif not self._action and self.was_reached:
            raise Killed
