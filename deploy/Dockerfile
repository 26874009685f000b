# From the repository's root: docker build -f deploy/Dockerfile -t sentinel .
FROM python:3.11-slim-bookworm AS build
# [cluster] adds what NATS workers need.
ARG EXTRAS=""
WORKDIR /source
COPY . .
RUN python -m venv /opt/sentinel \
 && /opt/sentinel/bin/pip install --no-cache-dir --disable-pip-version-check -c constraints.txt ".${EXTRAS}"

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/sentinel --shell /usr/sbin/nologin sentinel \
 && install -d -o sentinel -g sentinel -m 0700 /var/lib/sentinel
COPY --from=build /opt/sentinel /opt/sentinel
# Compiled code fits one kind of processor, and numba reads only a cache that it can write.
# So the first start compiles into the volume, and later starts load from there.
ENV PATH=/opt/sentinel/bin:$PATH \
    NUMBA_CACHE_DIR=/var/lib/sentinel/cache \
    SENTINEL_STATE=/var/lib/sentinel/state \
    SENTINEL_LISTEN=0.0.0.0:8470
USER 10001:10001
WORKDIR /var/lib/sentinel
VOLUME /var/lib/sentinel
EXPOSE 8470
# Not /-/ready: a restart cures neither a dead broker nor a full disk.
HEALTHCHECK --interval=30s --timeout=10s --start-period=1m \
    CMD ["python", "-I", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8470/-/healthy')"]
ENTRYPOINT ["sentinel"]
CMD ["run"]
