FROM python:3.12-slim AS build
# Optional parts, comma-separated: onnx, dask.
ARG EXTRAS=onnx,dask
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY service service
RUN python -m venv /opt/leastwise \
    && /opt/leastwise/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"

FROM python:3.12-slim
RUN useradd --create-home --uid 10001 leastwise \
    && install --directory --owner leastwise /data /var/cache/leastwise
COPY --from=build /opt/leastwise /opt/leastwise
ENV PATH=/opt/leastwise/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/leastwise \
    MPLCONFIGDIR=/tmp/matplotlib \
    LEASTWISE_HOST=0.0.0.0 \
    LEASTWISE_PORT=8000 \
    LEASTWISE_DATA_DIR=/data
USER leastwise
# Kernels are compiled for this machine's processor. On another kind, the first start compiles again.
# matplotlib lists its fonts once, too.
RUN leastwise compile && python -c "import matplotlib.figure"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=120s CMD ["python", "-c", "import http.client, os, sys; port = os.environ['LEASTWISE_PORT']; probe = http.client.HTTPConnection('127.0.0.1', int(port) if port.isdigit() else 8000); probe.request('GET', '/health/ready'); sys.exit(probe.getresponse().status != 200)"]
CMD ["leastwise", "serve"]
