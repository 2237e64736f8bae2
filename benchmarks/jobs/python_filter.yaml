classic:
  inputs:
    - format: jsonl
  output: {format: jsonl, compression: gzip}
  code: |
    def mapper(offset, document):
        words = document["text"].lower().split()
        enough = 50 <= len(words) <= 400 and sum(map(str.isalpha, words)) >= 0.8 * len(words)
        if enough and len(set(words)) >= 0.7 * len(words):
            yield None, document
