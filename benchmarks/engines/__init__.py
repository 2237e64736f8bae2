"""The peers' jobs. They run in the peers' own environment, so they import nothing of podreduce's.

Each module has `start()`, and a function for each workload, or `sql` for all that have a query.
A function takes what `start` returned, the output folder and the input folder.
"""

import os
import re

CORES = len(os.sched_getaffinity(0))
TPCH_TABLES = r"\b(?:customer|lineitem|nation|orders|part|partsupp|region|supplier)\b"
SALE_COLUMNS = ["customer", "channel", "city", "quantity", "price"]


def tables(query: str, source: str) -> dict[str, str]:
    """The path of each table that the query names."""
    names = set(re.findall(TPCH_TABLES, query))
    return {name: f"{source}/{name}.parquet" for name in names} or {"data": source}


# The rest is the users' own code from our jobs.
def is_varied_prose(text):
    words = text.lower().split()
    enough = 50 <= len(words) <= 400 and sum(map(str.isalpha, words)) >= 0.8 * len(words)
    return enough and len(set(words)) >= 0.7 * len(words)


def is_prose(text):
    words = (text or "").split()
    return len(words) >= 20 and sum(map(str.isalpha, words)) >= 0.6 * len(words)


def map_sale(sale):
    bought = {"city": sale["city"], "quantity": sale["quantity"], "price": sale["price"]}
    return (sale["customer"], sale["channel"]), bought


def reduce_sales(key, sales):
    items, dearest, cities = 0, 0.0, set()
    for sale in sales:
        items += sale["quantity"]
        dearest = max(dearest, sale["price"])
        cities.add(sale["city"])
    totals = {"items": items, "dearest": dearest, "cities": len(cities)}
    return {"customer": key[0], "channel": key[1], **totals}
