"""examples/embeddings on a real model from the Hugging Face hub, against a plain script."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from benchmarks import models

TEXTS = ["The cat sleeps on the sofa.", "A kitten naps on the couch.", "Bond yields rose.", ""]


@pytest.fixture(autouse=True)
def without_telemetry(monkeypatch):
    for name in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.setenv(name, "1")


@pytest.mark.parametrize("from_folder", [False, True])
def test_the_vectors_are_those_of_a_plain_script(tmp_path, from_folder):
    folder = models.model_folder()
    texts = [*TEXTS, "A long one. " * 200, *(row["text"] for row in models.documents(70, 12))]
    rows = [{"id": number, "text": text} for number, text in enumerate(texts)]
    (tmp_path / "documents.jsonl").write_text(models.as_lines(rows))
    params = ["-pinput=documents.jsonl", "-poutput=vectors", *[f"-pmodel={folder}"] * from_folder]
    command = [Path(sys.executable).with_name("podreduce"), "run", models.EMBEDDINGS, *params]
    offline = {"HF_HUB_OFFLINE": "1"} if from_folder else {}
    subprocess.run(command, cwd=tmp_path, env=os.environ | offline, check=True)

    table = pq.read_table(tmp_path / "vectors").sort_by("id")
    assert table["vector"].type == pa.list_(pa.float32(), 384)
    vectors = np.array(table["vector"].to_pylist())
    models.load_model(str(folder))
    expected = [*models.embed_padded(texts[:5]), *models.embed_padded(texts[5:])]
    np.testing.assert_allclose(vectors, expected, atol=1e-5)
    assert vectors[0] @ vectors[1] > 0.5 > vectors[0] @ vectors[2]
