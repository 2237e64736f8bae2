"""Embeds the `text` of each document, and writes its `id` and a float32 vector to Parquet.

    pip install onnxruntime 'tokenizers>=1' huggingface_hub
    podreduce run embeddings.py -p input=documents.jsonl -p output=vectors

`-p model=...` names another sentence-transformers model with mean pooling: a repository on the
Hugging Face hub, or the absolute path of a folder, with `onnx/model.onnx` and `tokenizer.json`.
On a cluster, put those packages in `workers.image`, or list them in the job's `requirements`.
"""

from pathlib import Path

import numpy as np

import podreduce

MODEL = podreduce.params.get("model", "Xenova/all-MiniLM-L6-v2")
MAX_TOKENS = 256


@podreduce.per_slot
def load(model):
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer, Truncation

    def file(name):
        return f"{model}/{name}" if Path(model).is_absolute() else hf_hub_download(model, name)

    tokenizer = Tokenizer.from_file(file("tokenizer.json"))
    tokenizer.truncation, tokenizer.padding = Truncation(MAX_TOKENS), None
    return tokenizer.compile(), onnxruntime.InferenceSession(file("onnx/model.onnx"))


def embed(documents):
    tokenizer, session = load(MODEL)
    names = [given.name for given in session.get_inputs()]
    vectors = []
    # On a CPU, one document at a time is the fastest, because nothing is padded.
    for tokens in tokenizer.encode_batch([text or "" for text in documents["text"].to_pylist()]):
        ids = np.array([tokens.ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        hidden = session.run(None, {name: inputs[name] for name in names})[0]
        vectors.append(hidden[0].mean(axis=0))
    vectors = np.array(vectors)
    return {"id": documents["id"], "vector": vectors / np.linalg.norm(vectors, axis=1)[:, None]}


documents = podreduce.read(podreduce.params["input"])
job = podreduce.Job(
    documents.map_batches(embed, size=64).write(podreduce.params["output"], format="parquet"),
    name="embeddings",
)
