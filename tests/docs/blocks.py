"""Runs the code blocks of a page of the manual, in order, in one folder.

| Block | What happens to it |
|---|---|
| `python` that starts with `# name.py` | Saved as that file, which a later command must use |
| `python` with a mapper, reducer or steps | Run as a job, on `books` or on the block before it |
| Other `python` | Run as a script, with its `test_` functions |
| `output` | Compared with what the `python` block before it wrote or printed |
| `sh`, `console` | Run. Output that is shown is compared, and `...` stands for any text |
| `yaml` | Run as a job |
| `yaml cluster`, `sh cluster`, and commands that need a cluster or install things | Checked |
| `yaml values` | Checked against the chart's values |

Any other block fails the test. `hdfs://namenode:8020` stands for the folder.
"""

import doctest
import io
import json
import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import yaml
from click.testing import CliRunner

from podreduce.model.paths import anchor_paths
from podreduce.model.quantity import MIB
from podreduce.testing.driver import Driver
from podreduce_operator.cli.group import podreduce as main
from podreduce_operator.client.validation import validate_spec
from podreduce_operator.cluster.template import Permitted, template_refusal

ROOT = Path(__file__).parents[2]
HDFS = "hdfs://namenode:8020"
NEEDS_A_CLUSTER = ("kubectl", "helm", "kind", "docker")
INSTALLS = ("make", "pip", "python3", "cd")
CLUSTER_COMMANDS = {"submit", "--submit", "status", "rerun", "ui"}


class Block(NamedTuple):
    kind: str
    text: str


def blocks_of(page):
    found = re.findall(r"^ *```([^\n]*)\n(.*?)^ *```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [Block(*block) for block in found]


def commands_of(block):
    """Each command, with the output that is shown for it."""
    text = block.text.replace("\\\n", "")
    if block.kind != "console":
        return [(line, "") for line in text.splitlines()]
    return [part.split("\n", 1) for part in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]]


class PageRun:
    def __init__(self, page):
        self._page = page
        self._names = {"__name__": "__main__"}
        self._unused_files = set()

    def run(self):
        blocks = [Block("", ""), *blocks_of(self._page), Block("", "")]
        for before, block, after in zip(blocks, blocks[1:], blocks[2:], strict=False):
            match block.kind:
                case "python":
                    self._python(block.text, before, after)
                case "sh" | "console" | "sh cluster":
                    for line, shown in commands_of(block):
                        self._command(line, shown, block.kind == "sh cluster")
                case "yaml":
                    run_spec(self._spec(here(block.text)))
                case "yaml cluster":
                    template = self._spec(block.text).workers.template
                    assert not template_refusal(template, Permitted(), "template")
                case "yaml values":
                    check_values(yaml.safe_load(block.text))
                case "output":
                    assert before.kind == "python"
                case "text" | "csv":
                    assert after.kind == "python"
                case "json":  # tests/deployments gives this policy to MinIO.
                    assert json.loads(block.text)["Statement"]
                case kind:
                    assert kind == "mermaid", f"nothing runs this {kind!r} block:\n{block.text}"
        assert not self._unused_files, "no command uses these files"

    def _python(self, code, before, after):
        if named := re.match(r"# (\w+\.py)\n", code):
            assert after.kind != "output"
            Path(named[1]).write_text(here(code))
            self._unused_files.add(named[1])
        elif re.search(r"^(async def |def |class )?(mapper|reducer|steps)\b", code, re.I | re.M):
            assert after.kind == "output"
            same(job_output(code, before), after.text)
        else:
            with redirect_stdout(io.StringIO()) as printed:
                exec(here(code), self._names)
                for name in re.findall(r"^def (test_\w+)", code, re.MULTILINE):
                    self._names[name]()
            if after.kind == "output":
                same(printed.getvalue(), after.text)

    def _spec(self, text):
        fields = yaml.safe_load(text)
        spec = fields.get("spec", fields)
        output = {} if "outputs" in spec else {"output": {"path": tempfile.mktemp(dir=".")}}
        return validate_spec({"inputs": [{"path": "books"}]} | output | spec, self._page)

    def _command(self, line, shown, only_check):
        words = shlex.split(line.replace("$DATE", "2026-01-01"), comments=True)
        if words[0] in NEEDS_A_CLUSTER + INSTALLS:
            check_tool(words)
        elif words[0] != "podreduce":
            compare(subprocess.check_output(line, shell=True, text=True), shown)
        elif "submit" in words:
            assert "kind: MapReduceJob" in self._podreduce([*words[1:], "--dry-run"]).stdout
        elif only_check or CLUSTER_COMMANDS & set(words):
            main.get_command(None, words[1]).make_context(words[1], words[2:])
        else:
            done = self._podreduce(list(map(here, words[1:])), fails="Error" in shown)
            compare(done.stderr + done.stdout, shown)

    def _podreduce(self, arguments, fails=False):
        done = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert done.exit_code == fails, done.output
        for name, module in list(sys.modules.items()):
            if Path(vars(module).get("__file__") or "/").parent == Path.cwd():
                del sys.modules[name]  # A later block may replace the file.
        scripts = [Path(name).read_text() for name in arguments if name.endswith(".py")]
        imported = re.findall(r"^from (\w+) import", "".join(scripts), re.MULTILINE)
        self._unused_files -= {*arguments, *(f"{name}.py" for name in imported)}
        return done


def here(text):
    return text.replace(HDFS, str(Path.cwd()))


def same(printed, shown):
    assert printed == shown, f"it printed:\n{printed}"


def compare(printed, shown):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert not shown or doctest.OutputChecker().check_output(shown, printed, flags), printed


def run_spec(spec):
    with tempfile.TemporaryDirectory() as scratch:
        Driver(anchor_paths(spec, Path.cwd()), Path(scratch), 256 * MIB).run_to_output()


def job_output(code, before):
    folder = Path(tempfile.mkdtemp(dir="."))
    source = {"path": "books"}
    if before.kind in ("text", "csv"):
        (folder / "input").write_text(before.text)
        source = {"path": f"{folder}/input", "format": before.kind}
    spec = {"inputs": [source], "output": {"path": f"{folder}/output"}, "code": code}
    run_spec(validate_spec(spec, folder))
    return "".join(part.read_text() for part in sorted(folder.glob("output/part-*")))


def check_tool(words):
    """The make targets, chart values and files of this project that a command names exist."""
    if words[0] == "make":
        assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text()
    for option, word in pairwise(words):
        if option == "--set":
            values = "any"
            for key in reversed(word.partition("=")[0].split(".")):
                values = {key: values}
            check_values(values)
        elif path := re.search(r"(examples|charts)/\S+", word):
            assert (ROOT / path[0]).exists()
        elif option == "-f":
            assert Path(word).exists()


def check_values(values, defaults=None):
    defaults = defaults or yaml.safe_load((ROOT / "charts/podreduce/values.yaml").read_text())
    for name, value in values.items():
        assert name in defaults
        if isinstance(value, dict):
            check_values(value, defaults[name])
