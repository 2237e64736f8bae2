# Each YAML file here holds the classic jobs of one workload, without their paths.
record:
  code: |
    def mapper(offset, line):
        for word in line.split():
            yield word, 1

    def reducer(word, counts):
        yield word, sum(counts)

    combiner = reducer

batch:
  steps:
    - reducer: {aggregate: count(*), by: [word]}
  code: |
    import pyarrow.compute as pc

    import podreduce

    @podreduce.batch
    def mapper(batch):
        return {"word": pc.ascii_split_whitespace(batch["line"]).flatten()}
