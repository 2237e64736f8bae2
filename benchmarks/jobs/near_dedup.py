import podreduce

types = {"id": "int", "origin": "int", "url": "string", "language": "string", "text": "string"}
kept = podreduce.near_dedup(podreduce.read(podreduce.params["input"], types=types).select(*types))
job = podreduce.Job(kept.write(podreduce.params["output"], format="parquet"))
