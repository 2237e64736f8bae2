-- The queries of tpch.py in plain SQL and in the same order. They derive from TPC-H, a benchmark
-- of the Transaction Processing Performance Council, and have its validation parameters.
-- Correlated subqueries are written as joins, and some casts are there for Daft, so that every
-- engine in benchmarks/ runs the same text.

-- 1
select l_returnflag, l_linestatus, sum(l_quantity) as sum_qty, sum(l_extendedprice) as sum_base_price,
    sum(l_extendedprice * (1 - l_discount)) as sum_disc_price,
    sum(cast(l_extendedprice * (1 - l_discount) as decimal(14, 4)) * (1 + l_tax)) as sum_charge,
    avg(l_quantity) as avg_qty, avg(l_extendedprice) as avg_price, avg(l_discount) as avg_disc,
    count(*) as count_order
from lineitem where l_shipdate <= date '1998-09-02'
group by l_returnflag, l_linestatus order by l_returnflag, l_linestatus;

-- 2
with offers as (
    select s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment, ps_supplycost
    from part join partsupp on p_partkey = ps_partkey join supplier on ps_suppkey = s_suppkey
        join nation on s_nationkey = n_nationkey join region on n_regionkey = r_regionkey
    where p_size = 15 and p_type like '%BRASS' and r_name = 'EUROPE'),
cheapest as (select p_partkey as offered, min(ps_supplycost) as least_cost from offers group by p_partkey)
select s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
from offers join cheapest on p_partkey = offered and ps_supplycost = least_cost
order by s_acctbal desc, n_name, s_name, p_partkey limit 100;

-- 3
select l_orderkey, sum(l_extendedprice * (1 - l_discount)) as revenue, o_orderdate, o_shippriority
from customer join orders on c_custkey = o_custkey join lineitem on o_orderkey = l_orderkey
where c_mktsegment = 'BUILDING' and o_orderdate < date '1995-03-15' and l_shipdate > date '1995-03-15'
group by l_orderkey, o_orderdate, o_shippriority order by revenue desc, o_orderdate limit 10;

-- 4
select o_orderpriority, count(*) as order_count from orders
where o_orderdate >= date '1993-07-01' and o_orderdate < date '1993-10-01'
    and o_orderkey in (select l_orderkey from lineitem where l_commitdate < l_receiptdate)
group by o_orderpriority order by o_orderpriority;

-- 5
select n_name, sum(l_extendedprice * (1 - l_discount)) as revenue
from region join nation on r_regionkey = n_regionkey join customer on n_nationkey = c_nationkey
    join orders on c_custkey = o_custkey join lineitem on o_orderkey = l_orderkey
    join supplier on l_suppkey = s_suppkey and c_nationkey = s_nationkey
where r_name = 'ASIA' and o_orderdate >= date '1994-01-01' and o_orderdate < date '1995-01-01'
group by n_name order by revenue desc;

-- 6
select sum(l_extendedprice * l_discount) as revenue from lineitem
where l_shipdate >= date '1994-01-01' and l_shipdate < date '1995-01-01'
    and l_discount between 0.05 and 0.07 and l_quantity < 24;

-- 7
with suppliers as (
    select s_suppkey, n_name as supp_nation from nation join supplier on n_nationkey = s_nationkey
    where n_name in ('FRANCE', 'GERMANY')),
placed as (
    select o_orderkey, n_name as cust_nation
    from nation join customer on n_nationkey = c_nationkey join orders on c_custkey = o_custkey
    where n_name in ('FRANCE', 'GERMANY')),
trade as (
    select supp_nation, cust_nation, extract(year from l_shipdate) as l_year,
        l_extendedprice * (1 - l_discount) as volume
    from suppliers join lineitem on s_suppkey = l_suppkey join placed on l_orderkey = o_orderkey
    where supp_nation <> cust_nation and l_shipdate between date '1995-01-01' and date '1996-12-31')
select supp_nation, cust_nation, l_year, sum(volume) as revenue from trade
group by supp_nation, cust_nation, l_year order by supp_nation, cust_nation, l_year;

-- 8
with americans as (
    select c_custkey
    from region join nation on r_regionkey = n_regionkey join customer on n_nationkey = c_nationkey
    where r_name = 'AMERICA'),
sales as (
    select extract(year from o_orderdate) as o_year, n_name,
        cast(l_extendedprice * (1 - l_discount) as double) as volume
    from part join lineitem on p_partkey = l_partkey join orders on l_orderkey = o_orderkey
        join americans on o_custkey = c_custkey join supplier on l_suppkey = s_suppkey
        join nation on s_nationkey = n_nationkey
    where p_type = 'ECONOMY ANODIZED STEEL' and o_orderdate between date '1995-01-01' and date '1996-12-31')
select o_year, sum(case when n_name = 'BRAZIL' then volume else 0 end) / sum(volume) as mkt_share
from sales group by o_year order by o_year;

-- 9
with profits as (
    select n_name as nation, extract(year from o_orderdate) as o_year,
        cast(l_extendedprice * (1 - l_discount) as decimal(18, 4)) - ps_supplycost * l_quantity as profit
    from part join partsupp on p_partkey = ps_partkey join supplier on ps_suppkey = s_suppkey
        join nation on s_nationkey = n_nationkey
        join lineitem on ps_partkey = l_partkey and ps_suppkey = l_suppkey
        join orders on l_orderkey = o_orderkey
    where p_name like '%green%')
select nation, o_year, sum(profit) as sum_profit from profits
group by nation, o_year order by nation, o_year desc;

-- 10
with losses as (
    select o_custkey, sum(l_extendedprice * (1 - l_discount)) as revenue
    from orders join lineitem on o_orderkey = l_orderkey
    where o_orderdate >= date '1993-10-01' and o_orderdate < date '1994-01-01' and l_returnflag = 'R'
    group by o_custkey)
select c_custkey, c_name, revenue, c_acctbal, n_name, c_address, c_phone, c_comment
from customer join losses on c_custkey = o_custkey join nation on c_nationkey = n_nationkey
order by revenue desc limit 20;

-- 11
with stock as (
    select ps_partkey, sum(ps_supplycost * ps_availqty) as worth
    from nation join supplier on n_nationkey = s_nationkey join partsupp on s_suppkey = ps_suppkey
    where n_name = 'GERMANY' group by ps_partkey)
select ps_partkey, worth from stock
where cast(worth as double) > (select cast(sum(worth) as double) / 10000 from stock) order by worth desc, ps_partkey;

-- 12
select l_shipmode,
    sum(case when o_orderpriority in ('1-URGENT', '2-HIGH') then 1 else 0 end) as high_line_count,
    sum(case when o_orderpriority in ('1-URGENT', '2-HIGH') then 0 else 1 end) as low_line_count
from lineitem join orders on l_orderkey = o_orderkey
where l_shipmode in ('MAIL', 'SHIP') and l_shipdate < l_commitdate and l_commitdate < l_receiptdate
    and l_receiptdate >= date '1994-01-01' and l_receiptdate < date '1995-01-01'
group by l_shipmode order by l_shipmode;

-- 13
with counts as (
    select o_custkey, count(*) as placed from orders
    where o_comment not like '%special%requests%' group by o_custkey),
customers as (select coalesce(placed, 0) as c_count from customer left join counts on c_custkey = o_custkey)
select c_count, count(*) as custdist from customers group by c_count order by custdist desc, c_count desc;

-- 14
with sales as (
    select p_type, cast(l_extendedprice * (1 - l_discount) as double) as volume
    from lineitem join part on l_partkey = p_partkey
    where l_shipdate >= date '1995-09-01' and l_shipdate < date '1995-10-01')
select 100 * sum(case when p_type like 'PROMO%' then volume else 0 end) / sum(volume) as promo_revenue from sales;

-- 15
with revenues as (
    select l_suppkey, sum(l_extendedprice * (1 - l_discount)) as total_revenue from lineitem
    where l_shipdate >= date '1996-01-01' and l_shipdate < date '1996-04-01' group by l_suppkey)
select s_suppkey, s_name, s_address, s_phone, total_revenue
from revenues join (select max(total_revenue) as most from revenues) as best on total_revenue = most
    join supplier on l_suppkey = s_suppkey
order by s_suppkey;

-- 16
select p_brand, p_type, p_size, count(distinct ps_suppkey) as supplier_cnt
from part join partsupp on p_partkey = ps_partkey
where p_brand <> 'Brand#45' and p_type not like 'MEDIUM POLISHED%' and p_size in (49, 14, 23, 45, 19, 3, 36, 9)
    and ps_suppkey not in (select s_suppkey from supplier where s_comment like '%Customer%Complaints%')
group by p_brand, p_type, p_size order by supplier_cnt desc, p_brand, p_type, p_size;

-- 17
with items as (
    select p_partkey, l_quantity, l_extendedprice from part join lineitem on p_partkey = l_partkey
    where p_brand = 'Brand#23' and p_container = 'MED BOX'),
means as (select p_partkey as ordered, avg(cast(l_quantity as double)) as usual from items group by p_partkey)
select cast(sum(l_extendedprice) as double) / 7 as avg_yearly
from items join means on p_partkey = ordered where cast(l_quantity as double) < 0.2 * usual;

-- 18
with totals as (select l_orderkey, sum(l_quantity) as quantity from lineitem group by l_orderkey)
select c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, quantity
from totals join orders on l_orderkey = o_orderkey join customer on o_custkey = c_custkey
where quantity > 300 order by o_totalprice desc, o_orderdate limit 100;

-- 19
select sum(l_extendedprice * (1 - l_discount)) as revenue from part join lineitem on p_partkey = l_partkey
where l_shipmode in ('AIR', 'AIR REG') and l_shipinstruct = 'DELIVER IN PERSON'
    and (p_brand = 'Brand#12' and p_size between 1 and 5 and p_container in ('SM CASE', 'SM BOX', 'SM PACK', 'SM PKG')
        or p_brand = 'Brand#23' and p_size between 1 and 10 and p_container in ('MED BAG', 'MED BOX', 'MED PKG', 'MED PACK')
        or p_brand = 'Brand#34' and p_size between 1 and 15 and p_container in ('LG CASE', 'LG BOX', 'LG PACK', 'LG PKG'))
    and (p_brand = 'Brand#12' and l_quantity between 1 and 11
        or p_brand = 'Brand#23' and l_quantity between 10 and 20
        or p_brand = 'Brand#34' and l_quantity between 20 and 30);

-- 20
with sales as (
    select l_partkey, l_suppkey, sum(l_quantity) as shipped from part join lineitem on p_partkey = l_partkey
    where p_name like 'forest%' and l_shipdate >= date '1994-01-01' and l_shipdate < date '1995-01-01'
    group by l_partkey, l_suppkey)
select s_name, s_address from nation join supplier on n_nationkey = s_nationkey
where n_name = 'CANADA' and s_suppkey in (
    select ps_suppkey from sales join partsupp on l_partkey = ps_partkey and l_suppkey = ps_suppkey
    where 2 * ps_availqty > shipped)
order by s_name;

-- 21
with items as (
    select l_orderkey, l_suppkey, case when l_receiptdate > l_commitdate then l_suppkey else null end as late
    from lineitem),
spans as (
    select l_orderkey, min(l_suppkey) as lowest, max(l_suppkey) as highest,
        min(late) as lowest_late, max(late) as highest_late, count(late) as late_items
    from items group by l_orderkey)
select s_name, sum(late_items) as numwait
from nation join supplier on n_nationkey = s_nationkey join spans on s_suppkey = lowest_late
    join orders on l_orderkey = o_orderkey
where n_name = 'SAUDI ARABIA' and o_orderstatus = 'F' and lowest <> highest and lowest_late = highest_late
group by s_name order by numwait desc, s_name limit 100;

-- 22
with customers as (
    select c_custkey, c_acctbal, substring(c_phone, 1, 2) as cntrycode from customer
    where substring(c_phone, 1, 2) in ('13', '31', '23', '29', '30', '18', '17'))
select cntrycode, count(*) as numcust, sum(c_acctbal) as totacctbal
from customers
where cast(c_acctbal as double) > (select avg(cast(c_acctbal as double)) from customers where c_acctbal > 0)
    and c_custkey not in (select o_custkey from orders)
group by cntrycode order by cntrycode;
