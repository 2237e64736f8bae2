# A join in the reducer: both sides are shuffled by the order's key.
classic:
  inputs:
    - path: orders.parquet
      format: parquet
      columns: [o_orderkey, o_orderpriority]
      mapper: {function: orders}
    - path: lineitem.parquet
      format: parquet
      columns: [l_orderkey, l_shipmode]
      where: >-
        l_shipmode in ('MAIL', 'SHIP') and l_shipdate < l_commitdate and l_commitdate < l_receiptdate
        and l_receiptdate >= date '1994-01-01' and l_receiptdate < date '1995-01-01'
      mapper: {function: items}
  steps:
    - reducer: {function: join}
    - reducer:
        aggregate: sum(high) as high_line_count, sum(low) as low_line_count
        by: [l_shipmode]
  output: {format: parquet}
  code: |
    import pyarrow as pa
    import pyarrow.compute as pc

    import podreduce

    @podreduce.batch
    def orders(rows):
        urgent = pc.is_in(rows["o_orderpriority"], pa.array(["1-URGENT", "2-HIGH"]))
        return {"key": rows["o_orderkey"], "urgent": urgent}

    @podreduce.batch
    def items(rows):
        return {"key": rows["l_orderkey"], "mode": rows["l_shipmode"]}

    @podreduce.batch
    def join(rows):
        if "mode" in rows.schema.names:
            placed, shipped = (rows.filter(rows[name].is_valid()) for name in ("urgent", "mode"))
            places = placed["key"].to_numpy().searchsorted(shipped["key"])
            high = placed["urgent"].take(places).cast("int64")
            return {"l_shipmode": shipped["mode"], "high": high, "low": pc.subtract(1, high)}
