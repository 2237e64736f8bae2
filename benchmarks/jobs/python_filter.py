import podreduce


def is_varied_prose(text):
    words = text.lower().split()
    enough = 50 <= len(words) <= 400 and sum(map(str.isalpha, words)) >= 0.8 * len(words)
    return enough and len(set(words)) >= 0.7 * len(words)


kept = podreduce.read(podreduce.params["input"]).filter(lambda row: is_varied_prose(row["text"]))
job = podreduce.Job(kept.write(podreduce.params["output"], format="jsonl", compression="gzip"))
