# One image runs the operator and the workers. To give jobs more, build FROM it.
ARG BASE=python:3.13-slim


FROM ${BASE} AS locked
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN pip install --no-cache-dir \
        "uv==$(sed -n '/^name = "uv"$/{n;s/version = "\(.*\)"/\1/p;}' uv.lock)" \
    && lock="uv export --quiet --frozen --no-emit-project --no-header --no-annotate" \
    && $lock --extra kerberos --extra mrjob --no-emit-package gssapi > /runtime.txt \
    && $lock --extra kerberos | awk '/^[a-z]/ { wanted = /^gssapi=/ } wanted' > /gssapi.txt \
    && $lock --only-group build --no-emit-package uv > /build.txt


# gssapi has no wheel for Linux. It only signs in, so it isn't worth optimising.
FROM ${BASE} AS gssapi
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev libkrb5-dev
COPY --from=locked /gssapi.txt /
RUN CFLAGS="-O0 -g0" pip wheel --no-cache-dir --no-deps --wheel-dir /wheels -r /gssapi.txt


FROM ${BASE} AS build
COPY --from=locked /build.txt /
RUN pip install --no-cache-dir --require-hashes -r /build.txt
WORKDIR /source
COPY pyproject.toml LICENSE ./
COPY operator operator
COPY worker worker
RUN touch README.md && pip install --no-build-isolation --no-deps --root /installed .


FROM ${BASE}
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgssapi-krb5-2 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 --user-group podreduce \
    # The base image may come without bytecode, and a pod can't write any.
    && python3 -m compileall -q -x '/(site-packages|tests?)/' /usr/local/lib/python3.*/

# Dependencies have a layer of their own, so a change to the source doesn't install them again.
COPY --from=gssapi /wheels /wheels
COPY --from=locked /runtime.txt /
RUN pip install --no-cache-dir --no-deps --require-hashes -r /runtime.txt \
    && pip install --no-cache-dir /wheels/gssapi-*.whl

ENV LANG=C.UTF-8
USER 10001:10001
CMD ["podreduce", "--help"]
COPY --from=build /installed /
