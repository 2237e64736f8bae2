# Spark's driver and executors, for the test cluster.
ARG BASE=python:3.13-slim
FROM ${BASE}
# Java brings ca-certificates, which must not rewrite the bundle that the build is lent.
RUN ln -s /bin/true /usr/local/sbin/update-ca-certificates \
    && apt-get update \
    && apt-get install --yes --no-install-recommends -o DPkg::Path="$PATH" \
        openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 spark \
    && python3 -m compileall -q -x '/(site-packages|tests?)/' /usr/local/lib/python3.*/
RUN pip install --no-cache-dir numpy pyspark \
    && ln -s /usr/local/lib/python3.*/site-packages/pyspark /opt/spark

ENV SPARK_HOME=/opt/spark PYTHONPATH=/opt
USER 10001
WORKDIR /tmp
COPY __init__.py __main__.py spark_* /opt/engines/
