# From the repository's root:
#   docker build -f infra/Dockerfile --target gpu -t goodform:gpu .
#   docker build -f infra/Dockerfile --target cpu -t goodform:cpu .

FROM python:3.11-slim-bookworm AS tools
COPY constraints.txt /opt/goodform/constraints.txt
RUN pip install --no-cache-dir --constraint /opt/goodform/constraints.txt uv \
    && echo torch==2.13.0 > /opt/goodform/overrides.txt
ENV UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy

FROM tools AS wheel
WORKDIR /source
COPY LICENSE README.md pyproject.toml ./
COPY deployments deployments
COPY grammar grammar
COPY pipelines pipelines
COPY goodform goodform
RUN uv build --wheel --out-dir /wheel

FROM tools AS base
RUN useradd --uid 10001 --user-group --create-home goodform \
    && install --directory --owner goodform --group goodform /home/goodform/.cache
ENV GOODFORM_LOG_FORMAT=json \
    RAY_USAGE_STATS_ENABLED=0 \
    VLLM_NO_USAGE_STATS=1 \
    HF_HUB_DISABLE_TELEMETRY=1
WORKDIR /home/goodform
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=10s --start-period=15m \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["goodform"]
CMD ["serve", "--host", "0.0.0.0"]

# Both install into the system's Python, since a login shell would drop an environment from PATH.
FROM base AS cpu
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 libnuma1 \
    && rm -rf /var/lib/apt/lists/*
RUN --mount=type=cache,target=/root/.cache/uv --mount=from=wheel,source=/wheel,target=/wheel \
    uv pip install --system --override /opt/goodform/overrides.txt \
    --constraint /opt/goodform/constraints.txt "$(echo /wheel/*.whl)[cpu]"
USER 10001:10001

# CUDA's libraries come with torch, and the driver from the node. Kernels are compiled at start.
FROM base AS gpu
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ libnuma1 \
    && rm -rf /var/lib/apt/lists/*
RUN --mount=type=cache,target=/root/.cache/uv --mount=from=wheel,source=/wheel,target=/wheel \
    uv pip install --system \
    --constraint /opt/goodform/constraints.txt "$(echo /wheel/*.whl)[gpu]"
# GKE mounts the driver here.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PATH=$PATH:/usr/local/nvidia/bin
USER 10001:10001
