# What each customer bought through each channel.
record:
  inputs:
    - format: parquet
      columns: [customer, channel, city, quantity, price]
  output: {format: parquet}
  code: |
    def mapper(position, sale):
        bought = {"city": sale["city"], "quantity": sale["quantity"], "price": sale["price"]}
        yield (sale["customer"], sale["channel"]), bought

    def reducer(key, sales):
        items, dearest, cities = 0, 0.0, set()
        for sale in sales:
            items += sale["quantity"]
            dearest = max(dearest, sale["price"])
            cities.add(sale["city"])
        totals = {"items": items, "dearest": dearest, "cities": len(cities)}
        yield None, {"customer": key[0], "channel": key[1], **totals}
