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
TEXTS_PER_RUN = 8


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
    """Texts of like length go through the model together, so that little of it is padding."""
    tokenizer, session = load(MODEL)
    texts = [text or "" for text in documents["text"].to_pylist()]
    tokens = [encoded.ids for encoded in tokenizer.encode_batch(texts)]
    order = np.argsort([len(ids) for ids in tokens])
    runs = (order[start : start + TEXTS_PER_RUN] for start in range(0, len(order), TEXTS_PER_RUN))
    vectors = np.concatenate([pooled(session, [tokens[row] for row in run]) for run in runs])
    return {"id": documents["id"], "vector": vectors[order.argsort()]}


def pooled(session, tokens):
    """The mean of each text's token vectors, scaled to length 1."""
    lengths = np.array([len(ids) for ids in tokens])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = np.concatenate(tokens)
    inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": 0 * ids}
    hidden = session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})[0]
    sums = (hidden * mask[:, :, None]).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


documents = podreduce.read(podreduce.params["input"])
job = podreduce.Job(
    documents.map_batches(embed, size=512).write(podreduce.params["output"], format="parquet"),
    name="embeddings",
)
