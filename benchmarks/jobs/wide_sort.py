import podreduce

sales = podreduce.read(podreduce.params["input"]).sort("day, reference")
job = podreduce.Job(sales.write(podreduce.params["output"], format="parquet"))
