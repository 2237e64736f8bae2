"""Models and services: each as a job, beside the same work by hand."""

import asyncio
import contextlib
import ctypes
import json
import os
import random
import statistics
import subprocess
import sys
import threading
import time
from multiprocessing import Pool
from pathlib import Path

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import options
from benchmarks.machine import PODREDUCE, PROJECT, scratch_folder

EMBEDDINGS = PROJECT / "examples/embeddings/embeddings.py"
MODEL = "Xenova/all-MiniLM-L6-v2"
SERVICE_SECONDS = 0.05
PR_SET_CHILD_SUBREAPER = 36
CALLER = """
import aiohttp, podreduce

@podreduce.per_slot
def client():
    return aiohttp.ClientSession()

@podreduce.concurrent(64)
async def mapper(offset, line):
    async with client().get(f"http://127.0.0.1:{podreduce.params['port']}/{line}") as reply:
        yield line, await reply.text()
"""


def timed(*command: object) -> tuple[float, float]:
    """Wall and CPU seconds. This process adopts the fork server, to count the slots' time too."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    variables = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    variables["PYTHONDONTWRITEBYTECODE"] = ""  # Or every process would compile its imports.
    started, before = time.monotonic(), sum(os.times()[2:4])
    subprocess.run(list(map(str, command)), env=os.environ | variables, cwd=PROJECT, check=True)
    seconds = time.monotonic() - started
    with contextlib.suppress(ChildProcessError):
        while os.wait():
            pass
    return seconds, sum(os.times()[2:4]) - before


def documents(count: int, most_words: int) -> list[dict]:
    """Passages of the licence, of any length up to that."""
    words, chance = (PROJECT / "LICENSE").read_text().split(), random.Random(0)
    texts = (" ".join(chance.choices(words, k=chance.randint(5, most_words))) for _ in range(count))
    return [{"id": n, "text": text, "meta": {"page": n % 9}} for n, text in enumerate(texts)]


def as_lines(rows: list[dict]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def model_folder() -> Path:
    from huggingface_hub import hf_hub_download

    hf_hub_download(MODEL, "onnx/model.onnx")
    return Path(hf_hub_download(MODEL, "tokenizer.json")).parent


def load_model(folder: str) -> None:
    global tokenizer, session
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    import onnxruntime
    from tokenizers import Padding, Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.truncation, tokenizer.padding = Truncation(256), Padding()
    tokenizer = tokenizer.compile()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(f"{folder}/onnx/model.onnx", settings)


def embed_padded(texts: list[str]) -> np.ndarray:
    encoded = tokenizer.encode_batch(texts)
    ids, mask = np.array([e.ids for e in encoded]), np.array([e.attention_mask for e in encoded])
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    sums = (session.run(None, inputs)[0] * mask[..., None].astype(np.float32)).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


@click.group(chain=True, invoke_without_command=True, help=__doc__)
@click.pass_context
def main(context: click.Context) -> None:
    if not context.invoked_subcommand:
        for command in (service, embeddings):
            context.invoke(command)


@main.command(hidden=True)
@click.argument("paths", nargs=3)
@click.argument("size", type=int)
def pool(paths: tuple[str, str, str], size: int) -> None:
    """One single-threaded session for each core, on batches of texts of like length."""
    model, source, target = paths
    lines = Path(source).read_text().splitlines()
    rows = sorted(map(json.loads, lines), key=lambda row: -len(row["text"]))
    batches = [[row["text"] for row in rows[n : n + size]] for n in range(0, len(rows), size)]
    with Pool(len(os.sched_getaffinity(0)), load_model, [model]) as workers:
        vectors = np.concatenate(workers.map(embed_padded, batches, chunksize=1))
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    pq.write_table(pa.table({"id": [row["id"] for row in rows], "vector": column}), target)


@main.command()
@options.scale
@options.runs(1)
@click.option("--sizes", default="8,32", show_default=True, help="The pool's batch sizes to try.")
def embeddings(scale: float, runs: int, sizes: str) -> None:
    """examples/embeddings against a process pool at its best batch size."""
    model, count, times = model_folder(), int(2500 * scale), {}
    with scratch_folder() as folder:
        (source := folder / "documents.jsonl").write_text(as_lines(documents(count, 150)))
        for run in range(runs):
            named = {"model": model, "input": source, "output": folder / f"job-{run}"}
            params = [f"--param={name}={value}" for name, value in named.items()]
            commands = {"job": [PODREDUCE, "run", EMBEDDINGS, *params]}
            for size in map(int, sizes.split(",")):
                by_hand = ["-m", "benchmarks.models", "pool", model, source, folder / "pool", size]
                commands[f"pool, batches of {size}"] = [sys.executable, *by_hand]
            for name, command in commands.items():
                times.setdefault(name, []).append(timed(*command))
        ours, theirs = (pq.read_table(folder / n).sort_by("id") for n in ("job-0", "pool"))
    np.testing.assert_allclose(*(t["vector"].to_pylist() for t in (ours, theirs)), atol=1e-5)
    for index, unit in enumerate(("second", "CPU second")):
        rates = {n: count / statistics.median(t[index] for t in own) for n, own in times.items()}
        shown = "; ".join(f"{name}: {rate:.1f}" for name, rate in rates.items())
        share = rates.pop("job") / max(rates.values())
        print(f"embeddings, documents per {unit}: {shown}. The job has {share:.0%} of the best")


@main.command()
@options.scale
def service(scale: float) -> None:
    """One slot with 64 calls in flight, against a server that takes 50 ms."""
    from aiohttp import web

    async def answer(request: web.BaseRequest) -> web.Response:
        await asyncio.sleep(SERVICE_SECONDS)
        return web.Response(text=request.path)

    async def serve() -> int:
        await (runner := web.ServerRunner(web.Server(answer))).setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return runner.addresses[0][1]

    count, loop = int(10_000 * scale), asyncio.new_event_loop()
    port = loop.run_until_complete(serve())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    with scratch_folder() as folder:
        (folder / "job.py").write_text(CALLER)
        (folder / "in").write_text("".join(f"{n}\n" for n in range(count)))
        paths = ["--input", folder / "in", "--output", folder / "out"]
        seconds, _ = timed(
            PODREDUCE, "run", folder / "job.py", *paths, "--slots=1", f"-pport={port}"
        )
        written = "".join(part.read_text() for part in sorted(folder.glob("out/part-*")))
    assert written == "".join(f"{n}\t/{n}\n" for n in range(count))
    print(f"service: {count / seconds:,.0f} calls/s over the whole command, of at most 1,280")


if __name__ == "__main__":
    main()
