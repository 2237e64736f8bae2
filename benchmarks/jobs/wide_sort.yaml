classic:
  inputs:
    - format: parquet
  steps:
    - totalOrder: true
  output: {format: parquet}
  code: |
    import pyarrow.compute as pc

    import podreduce

    @podreduce.batch
    def mapper(sales):
        key = pc.binary_join_element_wise(sales["day"].cast("string"), sales["reference"], "")
        return sales.append_column("key", key)

    @podreduce.batch
    def reducer(sales):
        return sales.drop_columns("key")
