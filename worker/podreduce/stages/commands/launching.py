"""Turns a command line into a running program, as Hadoop does: with no shell."""

import errno
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from io import FileIO
from pathlib import Path
from subprocess import Popen

from podreduce.model.errors import JobError
from podreduce.stages.blame import invalid_job

_WORD = re.compile(r"""'([^']*)'?|"([^"]*)"?|([^ '"]+)""")
_INTERPRETED = re.compile(r"(?:python[\d.]*|bash|sh) (\S+\.(?:py|sh))(?: |$)")
_UNIX_ENDINGS = ". Save it with Unix line endings"


def split_command(line: str) -> list[str]:
    """Spaces and quotes both end a word, nothing is escaped, and empty words vanish."""
    return [word for groups in _WORD.findall(line) if (word := "".join(groups))]


def launch(
    words: Sequence[str],
    folder: Path,
    env: Mapping[str, str],
    stdin: FileIO,
    stdout: FileIO,
    stderr: FileIO,
) -> Popen[bytes]:
    program = _find(words[0], folder, env)

    def start(*program: Path | str) -> Popen[bytes]:
        command = [*program, *words[1:]]
        return Popen(command, stdin=stdin, stdout=stdout, stderr=stderr, cwd=folder, env=env)

    try:
        return start(program)
    except OSError as error:
        if error.errno == errno.ENOEXEC:  # A script with no #! line.
            return start("/bin/sh", program)
        if error.errno == errno.ENOENT:
            raise _missing_interpreter(words[0], program) from None
        if error.errno in (errno.EACCES, errno.E2BIG):
            raise invalid_job(f"{words[0]} can't be started: {error.strerror}") from None
        raise


def likely_cause(words: Sequence[str], folder: Path) -> str:
    """The usual mistake, if any, behind a command that started and then failed."""
    if {"|", "<", ">", "&&"}.intersection(words):
        return ". Commands don't run in a shell. To use one, write sh -c '...'"
    if (run := _INTERPRETED.match(" ".join(words))) and not (folder / run[1]).exists():
        return f". {run[1]} is not among the job's files: ship it with `files` (-files)"
    if not (script := folder / words[0]).is_file():
        return ""
    first_line = _first_line(script)
    if not first_line.startswith("#!"):
        return ". It has no #! line, so sh ran it" if script.suffix == ".py" else ""
    return _UNIX_ENDINGS if first_line.endswith("\r") else ""


def _find(name: str, folder: Path, env: Mapping[str, str]) -> Path:
    if (shipped := folder / name).is_file():
        # A tar archive keeps its files' modes. What the job didn't ship is not ours to change.
        if shipped.resolve().is_relative_to(Path.cwd()) and not os.access(shipped, os.X_OK):
            shipped.chmod(0o755)
        return shipped
    if found := shutil.which(name, path=env.get("PATH")):
        return Path(found).absolute()
    raise invalid_job(
        f"there is no program {name!r} among the job's files or on PATH. Ship it with `files` "
        "(-files), or put it in the workers' image"
    )


def _missing_interpreter(name: str, program: Path) -> JobError:
    first_line = _first_line(program)
    hint = _UNIX_ENDINGS if first_line.endswith("\r") else ""
    return invalid_job(f"{name} starts with {first_line!r}, which is not installed{hint}")


def _first_line(program: Path) -> str:
    with program.open("rb") as script:
        return script.readline(200).rstrip(b"\n").decode(errors="replace")
