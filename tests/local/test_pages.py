"""What real jobs' pages say."""

import re
import signal
import subprocess
from html import unescape
from urllib.request import urlopen

from podreduce_operator.cli.report import report

TWO_STEPS = """
import os, pathlib, time, podreduce

class Length:
    pass

def mapper(_, line):
    if line == "bad":
        raise KeyError("price")
    if line == "slow":
        podreduce.status("waiting for the gate")
        while not pathlib.Path(os.environ["HERE"], "gate").exists():
            time.sleep(0.05)
    podreduce.counters["lines"] += 1
    yield line, Length()

def count(line, values):
    yield line, len(list(values))

steps = [podreduce.Step(mapper, count), podreduce.Step(reducer=count)]
"""


def text_of(page):
    body = re.sub("<(style|script)>.*?</\\1>", "", page.decode(), flags=re.DOTALL)
    return " ".join(unescape(re.sub("<[^>]+>", " ", body)).split())


def test_a_local_run_serves_its_page_and_its_output_gives_the_same_one(laptop):
    for number, line in enumerate(["a", "b", "bad", "c", "slow"]):
        (laptop.folder / f"part{number}").write_text(f"{line}\n")
    laptop.write_job(TWO_STEPS, inputs=[{"path": "part*"}], maxBadRecords=9, splitSize="5")
    run = laptop.start("job.yaml", "--ui", "--slots=2", stdout=subprocess.PIPE)
    try:
        url = run.stdout.readline().strip()

        def live():
            with urlopen(url) as page:
                return text_of(page.read())

        laptop.wait_for(lambda: "part4. Its status is 'waiting for the gate'" in live())
        (laptop.folder / "gate").touch()
        laptop.wait_for(lambda: "job Succeeded 1 bad record" in live())
        served = live()
        printed = "".join(iter(run.stderr.readline, "The page stays open until Ctrl-C.\n"))
    finally:
        run.send_signal(signal.SIGINT)
        run.communicate()
    assert run.returncode == 0
    report.main([str(laptop.folder / "out"), str(laptop.folder / "page")], standalone_mode=False)
    saved = text_of((laptop.folder / "page").read_bytes())

    for text in (served, saved, printed):
        assert f"gave KeyError: 'price', in {laptop.folder}/part2 at offset 0" in text
        assert f"{laptop.folder}/out/_bad_records" in text
        assert "4 records pickled for the shuffle, because" in text
        assert "part4. Its status was 'waiting for the gate'" in text
    for text in (served, saved):
        assert re.search(r"Read \d\d B 5 records", text) and "Between steps" in text
        assert f"Reads {laptop.folder}/part*" in text and f"Wrote {laptop.folder}/out" in text
    assert re.search(r"Attempts \d+ on", served)[0] in saved
