# Any image with Python 3.10 or later and pip will do. Libraries that it already has are kept.
ARG BASE_IMAGE=python:3.12-slim

FROM ${BASE_IMAGE} AS libraries
USER root
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_BREAK_SYSTEM_PACKAGES=1 PIP_ROOT_USER_ACTION=ignore
COPY tickgate/hosts/container/replay.txt /opt/requirements/
RUN python3 -m pip install -r /opt/requirements/replay.txt
# With USER set, Python needs no entry in /etc/passwd for whoever runs the container.
ENV HOME=/tmp USER=tickgate PYTHONUNBUFFERED=1 PYTHONPATH=/opt/tickgate
ENTRYPOINT ["python3", "-m", "tickgate"]

FROM ${BASE_IMAGE} AS source
USER root
COPY protos core server gateway /opt/tickgate/
COPY tickgate /opt/tickgate/tickgate
RUN chmod -R a+rX /opt/tickgate

# A submission's packages go into this stage alone, so nothing of theirs runs beside the labels.
FROM libraries AS predictor
ARG SYSTEM_PACKAGES=""
RUN if [ -n "$SYSTEM_PACKAGES" ]; then \
      apt-get update && apt-get install -y --no-install-recommends $SYSTEM_PACKAGES && rm -rf /var/lib/apt/lists/*; \
    fi
# pip resolves both lists at once. It does not know that pyarrow 26 and later refuse NumPy 1.
ARG REQUIREMENTS=""
RUN cd /opt/requirements && printf '%s\n' "$REQUIREMENTS" > yours.txt \
 && python3 -m pip install -r replay.txt -r yours.txt \
 && if python3 -c 'import numpy; exit(not numpy.__version__.startswith("1."))'; then \
      python3 -m pip install -r replay.txt -r yours.txt 'pyarrow<26'; \
    fi \
 && python3 -c 'import grpc, google.protobuf, IPython, pandas, polars, pyarrow'
USER 65534:65534
COPY --from=source /opt/tickgate /opt/tickgate

FROM libraries AS gateway
COPY requirements/analysis.txt /opt/requirements/
RUN python3 -m pip install -r /opt/requirements/replay.txt -r /opt/requirements/analysis.txt \
 && install -d -m 1777 /results
USER 65534:65534
COPY --from=source /opt/tickgate /opt/tickgate
