classic:
  inputs:
    - path: lineitem.parquet
      format: parquet
      where: l_shipdate <= date '1998-09-02'
  output: {format: parquet}
  code: |
    import podreduce

    reducer = podreduce.aggregate(
        sum_qty="sum(l_quantity)",
        sum_base_price="sum(l_extendedprice)",
        sum_disc_price="sum(l_extendedprice * (1 - l_discount))",
        sum_charge="sum(l_extendedprice * (1 - l_discount) * (1 + l_tax))",
        avg_qty="mean(l_quantity)",
        avg_price="mean(l_extendedprice)",
        avg_disc="mean(l_discount)",
        count_order="count(*)",
        by=["l_returnflag", "l_linestatus"],
    )
