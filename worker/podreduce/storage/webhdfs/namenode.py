"""Calls to whichever NameNode is active. One client serves a whole process."""

import getpass
import json
import os
import posixpath
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from http.client import HTTPConnection
from typing import Any, TypeVar
from urllib.parse import parse_qs, urlsplit

from tenacity import RetryCallState, Retrying, retry_if_exception_type, wait_exponential

from podreduce.model.errors import AttemptError, JobError, Reason, StorageError
from podreduce.storage.webhdfs import wire
from podreduce.storage.webhdfs.configuration import Configuration
from podreduce.storage.webhdfs.datanodes import Datanode
from podreduce.storage.webhdfs.escaping import escaped
from podreduce.storage.webhdfs.kerberos import negotiate
from podreduce.storage.webhdfs.wire import Parameters, TransientError, UnreachableError

Answer = TypeVar("Answer")

ANSWER_SECONDS = 30
FAILOVER_SECONDS = 120
LIVE_NODES = "/jmx?get=Hadoop:service=NameNode,name=NameNodeInfo::LiveNodes"
UNUSED_PATH = "/.podreduce"
TOKEN_SECONDS = 3600
"""A token is replaced long before its day is over, since a write under way dies with it."""


class NameNode:
    def __init__(
        self, name: str, configuration: Configuration, user: str | None, *, has_keytab: bool
    ) -> None:
        """`name` is a location's scheme and authority."""
        self.name = name
        self.configuration = configuration
        self._candidates = configuration.namenodes(*name.split("://"))
        """For each NameNode, the URLs at which it may be. The first that answers is kept."""
        self._servers = [urls[0] for urls in self._candidates]
        self._active = 0
        self._confirmed: set[str] = set()
        self._idle: defaultdict[str, deque[HTTPConnection]] = defaultdict(deque)
        self._user = user
        self._user_name: str | None = None
        self._has_keytab = has_keytab
        self._uses_kerberos = has_keytab or configuration.uses_kerberos
        self._token: str | None = None
        self._token_due = 0.0
        self._logging_in = threading.Lock()
        self._rpc_address: str | None = None
        self._knows_createparent = False
        self.lists_in_pages = True
        """Until it refuses to, as routers and Hadoop 2.7 do."""

    @property
    def server(self) -> str:
        """The base URL of the NameNode that last seemed active."""
        return self._servers[self._active]

    def call(self, method: str, path: str, patience: float, **parameters: object) -> Any:
        url = self.name + path

        def request(server: str) -> Any:
            def ask(method: str, path: str, parameters: Parameters) -> Any:
                target = wire.target(path, {**parameters, **self._credentials(server)})
                return self._request(server, method, target, about=url)

            # Only reads are decoded twice by a NameNode.
            probe = partial(ask, "GET", parameters={"op": "GETFILESTATUS"})
            return ask(
                method, escaped(server, path, probe) if method == "GET" else path, parameters
            )

        return self._insist(request, patience)

    def credentials(self, patience: float) -> Parameters:
        """As query parameters, for a datanode."""
        return self._insist(self._credentials, patience)

    def forget_token(self) -> None:
        self._token = None

    def suggest_datanode(self, patience: float) -> str | None:
        """The base URL of any datanode, or None from a gateway. Nothing is created."""
        try:
            answer = self.call("PUT", UNUSED_PATH, patience, op="CREATE", noredirect="true")
        except wire.ForbiddenError:  # As from a read-only gateway.
            answer = {"Location": ""}
        location = urlsplit(answer["Location"])
        query = parse_qs(location.query)
        self._knows_createparent = "createparent" in query
        self._rpc_address = query.get("namenoderpcaddress", [""])[0]
        return f"{location.scheme}://{location.netloc}" if self._rpc_address else None

    def live_datanodes(self, patience: float) -> list[Datanode]:
        """From the NameNode's status page, which is large, and may be closed to the job."""
        ask = partial(self._request, method="GET", target=LIVE_NODES, about=self.name)
        with suppress(AttemptError, LookupError):
            live = json.loads(self._insist(ask, patience)["beans"][0]["LiveNodes"])
            return [Datanode.from_status_page(name, node) for name, node in live.items()]
        return []

    def user_name(self, patience: float) -> str:
        """As HDFS knows it. The site's rules turn a principal into one."""
        if self._user_name is None:
            home = self.call("GET", "/", patience, op="GETHOMEDIRECTORY")["Path"]
            self._user_name = posixpath.basename(home)
        return self._user_name

    def rpc_address(self, patience: float) -> str:
        """What datanodes know this NameNode by. Empty for a gateway."""
        if self._rpc_address is None:
            self.suggest_datanode(patience)
        return self._rpc_address or ""

    def always_makes_parents(self, patience: float) -> bool:
        """Whether its datanodes ignore `createparent=false`, as in Hadoop 2.7."""
        return bool(self.rpc_address(patience)) and not self._knows_createparent

    def _insist(self, ask: Callable[[str], Answer], patience: float) -> Answer:
        """Waits `patience` seconds for any answer, and longer for a NameNode that isn't ready."""
        has_answered = False

        def give_up(state: RetryCallState) -> bool:
            nonlocal has_answered
            assert state.outcome
            has_answered |= not isinstance(state.outcome.exception(), UnreachableError)
            waited = state.seconds_since_start or 0
            tried_all = state.attempt_number >= sum(map(len, self._candidates))
            return tried_all and waited > (FAILOVER_SECONDS if has_answered else patience)

        retrying = Retrying(
            retry=retry_if_exception_type(TransientError),
            wait=wait_exponential(multiplier=0.01, max=2),
            stop=give_up,
            reraise=True,
        )
        try:
            answer: Answer = retrying(self._ask_active, ask)
            return answer
        except TransientError as error:
            raise StorageError(str(error)) from None

    def _ask_active(self, ask: Callable[[str], Answer]) -> Answer:
        active, had_kerberos = self._active, self._uses_kerberos
        try:
            self._confirm_active(self._servers[active])
            return ask(self._servers[active])
        except wire.UnauthorizedError:
            if had_kerberos:
                raise
            self._uses_kerberos = True
            return self._ask_active(ask)
        except wire.StaleTokenError:
            self.forget_token()
            raise
        except TransientError:
            self._confirmed.discard(self._servers[active])
            self._try_next_port(active)
            self._active = (active + 1) % len(self._servers)
            raise

    def _try_next_port(self, index: int) -> None:
        urls = self._candidates[index]
        failed = self._servers[index]
        self._servers[index] = (
            urls[(urls.index(failed) + 1) % len(urls)] if failed in urls else urls[0]
        )

    def _confirm_active(self, server: str) -> None:
        """An observer answers reads too, but may not yet know of files that a task just wrote.

        It refuses any write, even this one, which changes nothing.
        """
        if len(self._servers) > 1 and server not in self._confirmed:
            target = wire.target(UNUSED_PATH, {"op": "SETTIMES", **self._credentials(server)})
            with suppress(FileNotFoundError, AttemptError):
                self._request(server, "PUT", target, about=self.name)
            self._confirmed.add(server)

    def _credentials(self, server: str) -> dict[str, object]:
        if not self._uses_kerberos:
            return {"user.name": self._user or os.environ.get("HADOOP_USER_NAME") or _login_name()}
        with self._logging_in:
            token = self._token
            if token is None:
                token = self._log_in(server)
            elif time.monotonic() > self._token_due:
                with suppress(JobError, TransientError):  # The token may outlive the ticket.
                    token = self._log_in(server)
            self._token = token
            return {"delegation": token}

    def _log_in(self, server: str) -> str:
        self._token_due = time.monotonic() + TOKEN_SECONDS
        proof = negotiate(urlsplit(server).hostname or "", self._user, from_secret=self._has_keytab)
        try:
            target = wire.target("/", {"op": "GETDELEGATIONTOKEN"})
            answer = self._request(server, "GET", target, about=self.name, proof=proof)
        except (wire.UnauthorizedError, wire.ForbiddenError):
            message = f"{server} refused the job's Kerberos ticket"
            raise JobError(Reason.ACCESS_DENIED, message) from None
        if not answer.get("Token"):
            message = f"the job has Kerberos credentials, but {self.name} doesn't use Kerberos"
            raise JobError(Reason.ACCESS_DENIED, message)
        return str(answer["Token"]["urlString"])

    def _request(
        self, server: str, method: str, target: str, *, about: str, proof: str | None = None
    ) -> Any:
        headers = {"Authorization": proof} if proof else {}
        try:
            with self._connection_to(server) as connection:
                connection.request(method, target, headers=headers)
                response = connection.getresponse()
                body = response.read()
        except wire.NETWORK_TROUBLE as error:
            self._idle[server].clear()
            tried = next((urls for urls in self._candidates if server in urls), [server])
            message = f"the NameNode at {' or '.join(tried)} can't be reached: {error}"
            raise UnreachableError(message) from None
        self._candidates = [[server] if server in urls else urls for urls in self._candidates]
        return wire.answer(response, body, about)

    @contextmanager
    def _connection_to(self, server: str) -> Iterator[HTTPConnection]:
        """One that is kept for another call, if this one goes well."""
        try:
            connection = self._idle[server].pop()
        except IndexError:
            connection = wire.connect(server, self.configuration.authority_file, ANSWER_SECONDS)
        yield connection
        if connection.sock:
            self._idle[server].append(connection)


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A pod may run under a user id that has no name.
        return "podreduce"


shared_namenode = cache(NameNode)
