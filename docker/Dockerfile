# Both images. From the repository's root:
#   docker build -f docker/Dockerfile --target cpu  -t gpu-spectral:cpu .
#   docker build -f docker/Dockerfile --target cuda -t gpu-spectral:cuda .
# BASE is any Debian-like image with Python 3.15 and its venv module. The CUDA toolkit comes from
# PyPI, so the host needs only a driver and the base needs nothing from NVIDIA.
ARG BASE=docker.io/library/python:3.15-slim

FROM ${BASE} AS libraries
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/venv/bin:$PATH
COPY docker/requirements.txt /opt/requirements/
RUN python3 -m venv /opt/venv && pip install --no-deps -r /opt/requirements/requirements.txt

FROM libraries AS wheel
COPY pyproject.toml README.md /source/
COPY gpu_spectral /source/gpu_spectral
RUN pip wheel --no-deps --wheel-dir /wheel /source

FROM libraries AS cpu
# Numba's cache holds for one processor model, so name a family. On Arm, pass CPU=generic.
ARG CPU=x86-64-v3
ENV NUMBA_CPU_NAME=${CPU} NUMBA_CPU_FEATURES="" NUMBA_CACHE_DIR=/var/cache/gpu-spectral/numba \
    MPLCONFIGDIR=/var/cache/gpu-spectral/matplotlib HOME=/tmp
COPY --from=wheel /wheel /opt/wheel
COPY docker/warm_up.py /opt/
# The cache also goes by the sources' times, of which a layer keeps only whole seconds. It is
# writable by all because Numba ignores a cache that it cannot write, and --user may be anyone.
RUN pip install --no-deps /opt/wheel/*.whl && pip check \
    && find /opt/venv/lib/*/site-packages/gpu_spectral -name '*.py' -exec touch -d @1700000000 {} + \
    && python -m compileall -q /opt/venv/lib/*/site-packages/gpu_spectral \
    && python /opt/warm_up.py \
    && chmod -R a+rwX /var/cache/gpu-spectral \
    && useradd --uid 1000 --no-create-home spectral \
    && install -d -o spectral /data
USER 1000
WORKDIR /data
ENTRYPOINT ["gpu-spectral"]
CMD ["--help"]

FROM cpu AS cuda
# 13 needs NVIDIA driver 580 or newer, and 12 works with older ones.
ARG CUDA=13
USER root
COPY docker/requirements-cuda${CUDA}.txt /opt/requirements/
RUN pip install --no-deps -r /opt/requirements/requirements-cuda${CUDA}.txt && pip check \
    && install -d -m 777 /var/cache/gpu-spectral/cupy
ENV CUPY_CACHE_DIR=/var/cache/gpu-spectral/cupy \
    NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000
