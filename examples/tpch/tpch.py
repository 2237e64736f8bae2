"""Queries 1, 3, 5, 6, 9 and 18 of TPC-H, as one job with an output for each.

tpchgen-cli parquet --scale-factor 1 --output-dir tables
podreduce run tpch.py -p input=tables -p output=answers -p 'queries=[1, 18]'
"""

import podreduce

source = podreduce.params.get("input", "tables")
target = podreduce.params.get("output", "answers")

customer, lineitem, nation, orders, part, partsupp, region, supplier = (
    podreduce.read(f"{source}/{table}.parquet")
    for table in "customer lineitem nation orders part partsupp region supplier".split()  # noqa: SIM905
)
PRICE = "l_extendedprice * (1 - l_discount)"


def q1():
    return (
        lineitem.where("l_shipdate <= date '1998-12-01' - interval 90 day")
        .aggregate(
            by=["l_returnflag", "l_linestatus"],
            sum_qty="sum(l_quantity)",
            sum_base_price="sum(l_extendedprice)",
            sum_disc_price=f"sum({PRICE})",
            sum_charge=f"sum({PRICE} * (1 + l_tax))",
            avg_qty="mean(l_quantity)",
            avg_price="mean(l_extendedprice)",
            avg_disc="mean(l_discount)",
            count_order="count(*)",
        )
        .sort("l_returnflag, l_linestatus")
    )


def q3():
    open_orders = orders.join(customer, on={"o_custkey": "c_custkey"})
    return (
        lineitem.join(open_orders, on={"l_orderkey": "o_orderkey"})
        .where("c_mktsegment = 'BUILDING'")
        .where("o_orderdate < date '1995-03-15' and l_shipdate > date '1995-03-15'")
        .aggregate(by=["l_orderkey", "o_orderdate", "o_shippriority"], revenue=f"sum({PRICE})")
        .select("l_orderkey", "revenue", "o_orderdate", "o_shippriority")
        .top(10, "revenue desc, o_orderdate")
    )


def q5():
    nations = nation.join(region.where("r_name = 'ASIA'"), on={"n_regionkey": "r_regionkey"})
    customers = customer.join(nations, on={"c_nationkey": "n_nationkey"})
    of_1994 = orders.where("o_orderdate >= date '1994-01-01' and o_orderdate < date '1995-01-01'")
    in_asia = of_1994.join(customers, on={"o_custkey": "c_custkey"})
    return (
        lineitem.join(in_asia, on={"l_orderkey": "o_orderkey"})
        .join(supplier, on={"l_suppkey": "s_suppkey", "c_nationkey": "s_nationkey"})
        .aggregate(by="n_name", revenue=f"sum({PRICE})")
        .sort("revenue desc")
    )


def q6():
    return lineitem.where(
        "l_shipdate >= date '1994-01-01' and l_shipdate < date '1995-01-01'"
        " and l_discount between 0.05 and 0.07 and l_quantity < 24"
    ).aggregate(revenue="sum(l_extendedprice * l_discount)")


def q9():
    green = partsupp.join(part.where("p_name like '%green%'"), on={"ps_partkey": "p_partkey"})
    suppliers = supplier.join(nation, on={"s_nationkey": "n_nationkey"})
    supplies = green.join(suppliers, on={"ps_suppkey": "s_suppkey"})
    return (
        lineitem.join(supplies, on={"l_partkey": "ps_partkey", "l_suppkey": "ps_suppkey"})
        .join(orders, on={"l_orderkey": "o_orderkey"})
        .select("*", nation="n_name", o_year="year(o_orderdate)")
        .aggregate(by=["nation", "o_year"], sum_profit=f"sum({PRICE} - ps_supplycost * l_quantity)")
        .sort("nation, o_year desc")
    )


def q18():
    large = lineitem.aggregate(by="l_orderkey", quantity="sum(l_quantity)").where("quantity > 300")
    return (
        orders.join(large, on={"o_orderkey": "l_orderkey"})
        .join(customer, on={"o_custkey": "c_custkey"})
        .select("c_name", "c_custkey", "o_orderkey", "o_orderdate", "o_totalprice", "quantity")
        .top(100, "o_totalprice desc, o_orderdate")
    )


QUERIES = {1: q1, 3: q3, 5: q5, 6: q6, 9: q9, 18: q18}
chosen = podreduce.params.get("queries", QUERIES)

job = podreduce.Job(*(QUERIES[n]().write(f"{target}/q{n}", format="parquet") for n in chosen))

if __name__ == "__main__":
    job.run()
