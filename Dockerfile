FROM python:3.11.14-slim-bookworm

WORKDIR /src
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY assets assets
COPY dashboard dashboard
COPY engine engine
RUN pip install --no-cache-dir --no-deps . \
    && useradd --create-home --uid 1000 mosaics \
    && install -d -o mosaics /data /kernels

USER 1000
WORKDIR /data
ENV MOSAICS_HOME=/data NUMBA_CACHE_DIR=/kernels
RUN mosaics warm
VOLUME /data
EXPOSE 8050
HEALTHCHECK --start-period=120s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8050/healthz', timeout=10)"]

# Warming again takes seconds, unless the processor or the volume is not the one built with.
# gunicorn then refuses to start without MOSAICS_PASSWORD or MOSAICS_PUBLIC=1.
CMD ["sh", "-c", "mosaics warm && exec gunicorn -c python:mosaics.dashboard.gunicorn -b 0.0.0.0:8050 'mosaics.dashboard.server:create_server()'"]
