"""A job that a file defines. It travels as source, so Python's version doesn't matter."""

import ast
import hashlib
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

from podreduce.model.spec.job import JobSpec
from podreduce.model.spec.shipping import FileSpec, OriginSpec
from podreduce.pipeline.imports import is_installed, modules_beside, modules_in, read_source
from podreduce.stages import context
from podreduce.stages.code import job_module


class SourceFile(NamedTuple):
    path: Path
    names: dict[str, Any]
    """Its globals."""
    line: int | None = None
    """Where it built the job, if it was run or imported by Python and not loaded by us."""

    @classmethod
    def being_run(cls) -> "SourceFile | None":
        """The file whose top level led to this call. None in a notebook, a thread or a test."""
        frame = sys._getframe()
        while frame.f_back and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        path = Path(frame.f_globals.get("__file__") or "").absolute()
        is_own = frame.f_code.co_name == "<module>" and path.is_file() and not is_installed(path)
        return cls(path, frame.f_globals, frame.f_lineno) if is_own else None

    @classmethod
    def load(cls, path: Path, params: Mapping[str, Any]) -> "SourceFile":
        """Runs its top level as a worker would."""
        path, usual, imported = path.absolute(), dict(context.params), set(sys.modules)
        context.params.update(params)
        sys.path.insert(0, str(path.parent))
        try:
            origin = OriginSpec(file=str(path))
            with redirect_stdout(sys.stderr), job_module(read_source(path), origin) as module:
                return cls(path, vars(module))
        finally:
            sys.path.remove(str(path.parent))
            context.params.clear()
            context.params.update(usual)
            # They may have read the params, and the next file may have others of the same names.
            beside = {own.stem for own in modules_beside(path)} if path.is_file() else set()
            for name in [n for n in sys.modules.keys() - imported if n.split(".")[0] in beside]:
                del sys.modules[name]

    def defines(self, job: object) -> bool:
        """Whether a worker that runs the file again would find this job as `job`."""
        if self.names.get("job") is not job:
            return False
        return not any(
            statement.lineno <= (self.line or 0) <= (statement.end_lineno or 0)
            for statement in ast.parse(read_source(self.path)).body
            if isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)
        )

    def digest(self) -> str:
        """Of its source, and that of its own modules."""
        modules = [self.path, *modules_beside(self.path)]
        files = (file for own in modules for file in sorted(own.rglob("*.py")) or [own])
        return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:32]

    def added_to(self, spec: JobSpec) -> JobSpec:
        """The spec with this file as its code, and the modules that it imports among its files."""
        if self.names.get("__package__"):
            name = self.names["__spec__"].name
            code, file = f"from {name} import job\n", None
            modules = modules_in(
                self.path.parents[self.names["__package__"].count(".") + 1], [name]
            )
        else:
            code, file, modules = read_source(self.path), str(self.path), modules_beside(self.path)
        origin = OriginSpec(file=file, modules=(self.path.stem, *(own.stem for own in modules)))
        update = {"code": code, "origin": origin, "files": with_modules(spec.files, modules)}
        return spec.model_copy(update=update)


def with_modules(files: tuple[FileSpec, ...], modules: list[Path]) -> tuple[FileSpec, ...]:
    listed = {file.name or Path(file.path or "").name for file in files}
    return (*files, *(FileSpec(path=str(own)) for own in modules if own.name not in listed))
