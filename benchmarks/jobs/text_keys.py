import podreduce

accounts = podreduce.read(podreduce.params["input"]).aggregate(
    by="account", total="sum(amount)", mean="mean(amount)", payments="count(*)"
)
job = podreduce.Job(accounts.write(podreduce.params["output"], format="parquet"))
