"""The 22 queries of TPC-H, as one job with an output for each. queries.sql has them in SQL.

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


def within(column, first_day, period):
    start = f"date '{first_day}'"
    return f"{column} >= {start} and {column} < {start} + interval {period}"


def contact(prefix):
    return f"{prefix}_address", f"{prefix}_phone", f"{prefix}_comment"


def nations_of(name):
    return nation.join(region.where(f"r_name = '{name}'"), on={"n_regionkey": "r_regionkey"})


def suppliers_in(name):
    return supplier.join(nation.where(f"n_name = '{name}'"), on={"s_nationkey": "n_nationkey"})


def beside(rows, single_row):
    """Each row with the columns of `single_row`: what a scalar subquery is for in SQL."""
    return rows.select("*", one="1").join(single_row.select("*", one="1"), on="one")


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


def q2():
    suppliers = supplier.join(nations_of("EUROPE"), on={"s_nationkey": "n_nationkey"})
    brass = part.where("p_size = 15 and p_type like '%BRASS'")
    offers = partsupp.join(brass, on={"ps_partkey": "p_partkey"}).join(
        suppliers, on={"ps_suppkey": "s_suppkey"}
    )
    cheapest = offers.aggregate(by="p_partkey", ps_supplycost="min(ps_supplycost)")
    return (
        offers.join(cheapest, on=["p_partkey", "ps_supplycost"], how="semi")
        .select("s_acctbal", "s_name", "n_name", "p_partkey", "p_mfgr", *contact("s"))
        .top(100, "s_acctbal desc, n_name, s_name, p_partkey")
    )


def q3():
    builders = customer.where("c_mktsegment = 'BUILDING'")
    placed = orders.where("o_orderdate < date '1995-03-15'")
    open_orders = placed.join(builders, on={"o_custkey": "c_custkey"})
    return (
        lineitem.where("l_shipdate > date '1995-03-15'")
        .join(open_orders, on={"l_orderkey": "o_orderkey"})
        .aggregate(by=["l_orderkey", "o_orderdate", "o_shippriority"], revenue=f"sum({PRICE})")
        .select("l_orderkey", "revenue", "o_orderdate", "o_shippriority")
        .top(10, "revenue desc, o_orderdate")
    )


def q4():
    late = lineitem.where("l_commitdate < l_receiptdate")
    return (
        orders.where(within("o_orderdate", "1993-07-01", "3 month"))
        .join(late, on={"o_orderkey": "l_orderkey"}, how="semi")
        .aggregate(by="o_orderpriority", order_count="count(*)")
        .sort("o_orderpriority")
    )


def q5():
    customers = customer.join(nations_of("ASIA"), on={"c_nationkey": "n_nationkey"})
    of_1994 = orders.where(within("o_orderdate", "1994-01-01", "1 year"))
    in_asia = of_1994.join(customers, on={"o_custkey": "c_custkey"})
    return (
        lineitem.join(in_asia, on={"l_orderkey": "o_orderkey"})
        .join(supplier, on={"l_suppkey": "s_suppkey", "c_nationkey": "s_nationkey"})
        .aggregate(by="n_name", revenue=f"sum({PRICE})")
        .sort("revenue desc")
    )


def q6():
    return (
        lineitem.where(within("l_shipdate", "1994-01-01", "1 year"))
        .where("l_discount between 0.05 and 0.07 and l_quantity < 24")
        .aggregate(revenue="sum(l_extendedprice * l_discount)")
    )


def q7():
    pair = nation.where("n_name in ('FRANCE', 'GERMANY')")
    suppliers = supplier.join(
        pair.select(s_nationkey="n_nationkey", supp_nation="n_name"), "s_nationkey"
    )
    customers = customer.join(
        pair.select(c_nationkey="n_nationkey", cust_nation="n_name"), "c_nationkey"
    )
    return (
        lineitem.where(within("l_shipdate", "1995-01-01", "2 year"))
        .join(suppliers, on={"l_suppkey": "s_suppkey"})
        .join(
            orders.join(customers, on={"o_custkey": "c_custkey"}), on={"l_orderkey": "o_orderkey"}
        )
        .where("supp_nation <> cust_nation")
        .select("*", l_year="year(l_shipdate)")
        .aggregate(by=["supp_nation", "cust_nation", "l_year"], revenue=f"sum({PRICE})")
        .sort("supp_nation, cust_nation, l_year")
    )


def q8():
    americans = customer.join(nations_of("AMERICA"), on={"c_nationkey": "n_nationkey"}, how="semi")
    placed = orders.where(within("o_orderdate", "1995-01-01", "2 year"))
    in_america = placed.join(americans, on={"o_custkey": "c_custkey"})
    suppliers = supplier.join(nation, on={"s_nationkey": "n_nationkey"})
    steel = part.where("p_type = 'ECONOMY ANODIZED STEEL'")
    return (
        lineitem.join(steel, on={"l_partkey": "p_partkey"})
        .join(in_america, on={"l_orderkey": "o_orderkey"})
        .join(suppliers, on={"l_suppkey": "s_suppkey"})
        .select("n_name", o_year="year(o_orderdate)", volume=PRICE)
        .aggregate(by="o_year", brazil="sum(if(n_name = 'BRAZIL', volume, 0))", total="sum(volume)")
        .select("o_year", mkt_share="brazil / total")
        .sort("o_year")
    )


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


def q10():
    placed = orders.where(within("o_orderdate", "1993-10-01", "3 month"))
    return (
        lineitem.where("l_returnflag = 'R'")
        .join(placed, on={"l_orderkey": "o_orderkey"})
        .aggregate(by="o_custkey", revenue=f"sum({PRICE})")
        .join(customer, on={"o_custkey": "c_custkey"})
        .join(nation, on={"c_nationkey": "n_nationkey"})
        .select("c_custkey", "c_name", "revenue", "c_acctbal", "n_name", *contact("c"))
        .top(20, "revenue desc")
    )


def q11():
    stock = partsupp.join(suppliers_in("GERMANY"), on={"ps_suppkey": "s_suppkey"})
    values = stock.aggregate(by="ps_partkey", worth="sum(ps_supplycost * ps_availqty)")
    return (
        beside(values, values.aggregate(total="sum(worth)"))
        .where("worth > total * 0.0001")
        .select("ps_partkey", "worth")
        .sort("worth desc, ps_partkey")
    )


def q12():
    urgent = "o_orderpriority in ('1-URGENT', '2-HIGH')"
    return (
        lineitem.where(within("l_receiptdate", "1994-01-01", "1 year"))
        .where("l_shipmode in ('MAIL', 'SHIP')")
        .where("l_shipdate < l_commitdate and l_commitdate < l_receiptdate")
        .join(orders, on={"l_orderkey": "o_orderkey"})
        .aggregate(
            by="l_shipmode",
            high_line_count=f"sum(if({urgent}, 1, 0))",
            low_line_count=f"sum(if({urgent}, 0, 1))",
        )
        .sort("l_shipmode")
    )


def q13():
    ordinary = orders.where("o_comment not like '%special%requests%'")
    counts = ordinary.aggregate(by="o_custkey", placed="count(*)")
    return (
        customer.join(counts, on={"c_custkey": "o_custkey"}, how="left")
        .select(c_count="coalesce(placed, 0)")
        .aggregate(by="c_count", custdist="count(*)")
        .sort("custdist desc, c_count desc")
    )


def q14():
    return (
        lineitem.where(within("l_shipdate", "1995-09-01", "1 month"))
        .join(part, on={"l_partkey": "p_partkey"})
        .aggregate(promoted=f"sum(if(p_type like 'PROMO%', {PRICE}, 0))", total=f"sum({PRICE})")
        .select(promo_revenue="100 * promoted / total")
    )


def q15():
    shipped = lineitem.where(within("l_shipdate", "1996-01-01", "3 month"))
    revenues = shipped.aggregate(by="l_suppkey", total_revenue=f"sum({PRICE})")
    best = revenues.aggregate(total_revenue="max(total_revenue)")
    return (
        supplier.join(revenues.join(best, on="total_revenue"), on={"s_suppkey": "l_suppkey"})
        .select("s_suppkey", "s_name", "s_address", "s_phone", "total_revenue")
        .sort("s_suppkey")
    )


def q16():
    parts = part.where(
        "p_brand <> 'Brand#45' and p_type not like 'MEDIUM POLISHED%'"
        " and p_size in (49, 14, 23, 45, 19, 3, 36, 9)"
    )
    blamed = supplier.where("s_comment like '%Customer%Complaints%'")
    return (
        partsupp.join(parts, on={"ps_partkey": "p_partkey"})
        .join(blamed, on={"ps_suppkey": "s_suppkey"}, how="anti")
        .aggregate(by=["p_brand", "p_type", "p_size"], supplier_cnt="count_distinct(ps_suppkey)")
        .sort("supplier_cnt desc, p_brand, p_type, p_size")
    )


def q17():
    boxes = part.where("p_brand = 'Brand#23' and p_container = 'MED BOX'")
    items = lineitem.join(boxes, on={"l_partkey": "p_partkey"})
    return (
        items.join(items.aggregate(by="l_partkey", usual="mean(l_quantity)"), on="l_partkey")
        .where("l_quantity < 0.2 * usual")
        .aggregate(total="sum(l_extendedprice)")
        .select(avg_yearly="total / 7")
    )


def q18():
    large = lineitem.aggregate(by="l_orderkey", quantity="sum(l_quantity)").where("quantity > 300")
    return (
        orders.join(large, on={"o_orderkey": "l_orderkey"})
        .join(customer, on={"o_custkey": "c_custkey"})
        .select("c_name", "c_custkey", "o_orderkey", "o_orderdate", "o_totalprice", "quantity")
        .top(100, "o_totalprice desc, o_orderdate")
    )


def q19():
    parts = part.where(
        "p_brand = 'Brand#12' and p_size between 1 and 5"
        " and p_container in ('SM CASE', 'SM BOX', 'SM PACK', 'SM PKG')"
        " or p_brand = 'Brand#23' and p_size between 1 and 10"
        " and p_container in ('MED BAG', 'MED BOX', 'MED PKG', 'MED PACK')"
        " or p_brand = 'Brand#34' and p_size between 1 and 15"
        " and p_container in ('LG CASE', 'LG BOX', 'LG PACK', 'LG PKG')"
    )
    return (
        lineitem.where("l_shipmode in ('AIR', 'AIR REG') and l_shipinstruct = 'DELIVER IN PERSON'")
        .join(parts, on={"l_partkey": "p_partkey"})
        .where(
            "p_brand = 'Brand#12' and l_quantity between 1 and 11"
            " or p_brand = 'Brand#23' and l_quantity between 10 and 20"
            " or p_brand = 'Brand#34' and l_quantity between 20 and 30"
        )
        .aggregate(revenue=f"sum({PRICE})")
    )


def q20():
    shipped = (
        lineitem.where(within("l_shipdate", "1994-01-01", "1 year"))
        .join(part.where("p_name like 'forest%'"), on={"l_partkey": "p_partkey"})
        .aggregate(by=["l_partkey", "l_suppkey"], shipped="sum(l_quantity)")
    )
    stock = partsupp.join(shipped, on={"ps_partkey": "l_partkey", "ps_suppkey": "l_suppkey"})
    excess = stock.where("ps_availqty > 0.5 * shipped")
    return (
        suppliers_in("CANADA")
        .join(excess, on={"s_suppkey": "ps_suppkey"}, how="semi")
        .select("s_name", "s_address")
        .sort("s_name")
    )


def q21():
    """Orders with several suppliers, of which only one was late."""
    late_supplier = "if(l_receiptdate > l_commitdate, l_suppkey, null)"
    return (
        lineitem.aggregate(
            by="l_orderkey",
            lowest="min(l_suppkey)",
            highest="max(l_suppkey)",
            lowest_late=f"min({late_supplier})",
            highest_late=f"max({late_supplier})",
            late_items=f"count({late_supplier})",
        )
        .where("lowest <> highest and lowest_late = highest_late")
        .join(suppliers_in("SAUDI ARABIA"), on={"lowest_late": "s_suppkey"})
        .join(orders.where("o_orderstatus = 'F'"), on={"l_orderkey": "o_orderkey"})
        .aggregate(by="s_name", numwait="sum(late_items)")
        .top(100, "numwait desc, s_name")
    )


def q22():
    customers = customer.select("c_custkey", "c_acctbal", cntrycode="c_phone[:2]").where(
        "cntrycode in ('13', '31', '23', '29', '30', '18', '17')"
    )
    usual = customers.where("c_acctbal > 0").aggregate(usual="mean(c_acctbal)")
    return (
        beside(customers, usual)
        .where("c_acctbal > usual")
        .join(orders, on={"c_custkey": "o_custkey"}, how="anti")
        .aggregate(by="cntrycode", numcust="count(*)", totacctbal="sum(c_acctbal)")
        .sort("cntrycode")
    )


chosen = podreduce.params.get("queries", range(1, 23))
answers = {number: globals()[f"q{number}"]() for number in chosen}

job = podreduce.Job(*(answers[n].write(f"{target}/q{n}", format="parquet") for n in chosen))

if __name__ == "__main__":
    job.run()
