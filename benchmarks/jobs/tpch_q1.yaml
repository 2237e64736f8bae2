where:
  inputs:
    - format: parquet
      where: l_shipdate <= date '1998-09-02'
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

# In these two the filter is a batch mapper. They differ in who multiplies the decimals.
expressions:
  inputs: &inputs
    - format: parquet
      columns: [l_returnflag, l_linestatus, l_quantity, l_extendedprice, l_discount, l_tax, l_shipdate]
  code: |
    from datetime import date

    import pyarrow.compute as pc

    import podreduce

    @podreduce.batch
    def mapper(items):
        return items.filter(pc.less_equal(items["l_shipdate"], date(1998, 9, 2)))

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

arrow:
  inputs: *inputs
  code: |
    from datetime import date
    from decimal import Decimal

    import pyarrow as pa
    import pyarrow.compute as pc

    import podreduce

    ONE = pa.scalar(Decimal(1))

    @podreduce.batch
    def mapper(items):
        items = items.filter(pc.less_equal(items["l_shipdate"], date(1998, 9, 2)))
        price = pc.multiply(items["l_extendedprice"], pc.subtract(ONE, items["l_discount"]))
        charge = pc.multiply(price.cast(pa.decimal128(20, 4)), pc.add(ONE, items["l_tax"]))
        return items.append_column("disc_price", price).append_column("charge", charge)

    reducer = podreduce.aggregate(
        sum_qty="sum(l_quantity)",
        sum_base_price="sum(l_extendedprice)",
        sum_disc_price="sum(disc_price)",
        sum_charge="sum(charge)",
        avg_qty="mean(l_quantity)",
        avg_price="mean(l_extendedprice)",
        avg_disc="mean(l_discount)",
        count_order="count(*)",
        by=["l_returnflag", "l_linestatus"],
    )
