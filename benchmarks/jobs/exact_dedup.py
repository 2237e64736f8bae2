import podreduce

types = {"id": "int", "origin": "int", "url": "string", "language": "string", "text": "string"}
documents = podreduce.read(podreduce.params["input"], types=types).select(*types)
job = podreduce.Job(documents.distinct("text").write(podreduce.params["output"], format="parquet"))
