"""Counts a web crawl's pages by host, through a source for WARC files. It needs warcio.

podreduce run warc.py -p input=crawl -p output=hosts
"""

from urllib.parse import urlsplit

import podreduce


class Warc(podreduce.Source):
    def schema(self):
        return {"url": "string", "host": "string", "fetched": "timestamptz", "body": "binary"}

    def read(self, file):
        from warcio.archiveiterator import ArchiveIterator

        with self.open(file) as stream:
            for record in ArchiveIterator(stream):
                if record.rec_type == "response":
                    url = record.rec_headers["WARC-Target-URI"]
                    yield {
                        "url": url,
                        "host": urlsplit(url).hostname,
                        "fetched": record.rec_headers["WARC-Date"],
                        "body": record.content_stream().read(),
                    }


pages = podreduce.read(podreduce.params.get("input", "crawl"), reader=Warc)
hosts = pages.aggregate(by="host", pages="count(*)", bytes="sum(octet_length(body))")

job = podreduce.Job(
    hosts.write(podreduce.params.get("output", "hosts"), format="csv"),
    name="warc",
    requirements=["warcio"],
)
