classic:
  inputs:
    - format: jsonl
  output: {format: parquet}
  code: |
    from xxhash import xxh3_128_digest

    def mapper(offset, document):
        yield xxh3_128_digest(document["text"].encode()), document

    def reducer(digest, documents):
        yield None, documents[0]
