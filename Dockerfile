FROM python:3.11-slim-bookworm

WORKDIR /src
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY assets assets
COPY dashboard dashboard
COPY engine engine
RUN pip install --no-cache-dir --no-deps . \
    && useradd --create-home --uid 1000 mosaics \
    && install -d -o mosaics /data

USER 1000
WORKDIR /data
ENV MOSAICS_HOME=/data NUMBA_CACHE_DIR=/data/kernels
VOLUME /data
# The dashboard listens on loopback only, so run the container with `--network host`.
ENTRYPOINT ["mosaics"]
CMD ["serve"]
