# Any image with Python 3.10 or later and pip will do.
ARG BASE_IMAGE=python:3.12-slim

FROM ${BASE_IMAGE} AS dependencies
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/venv/bin:$PATH
COPY requirements/replay.txt /tmp/
RUN python3 -m venv /opt/venv \
 && pip install -r /tmp/replay.txt \
 && cd /opt/venv/lib/python3*/site-packages \
 && rm -rf pandas/tests pyarrow/tests pyarrow/include

FROM dependencies AS wheel
COPY . /src
RUN pip install --no-deps --prefix /out /src

FROM dependencies AS gateway
COPY --from=wheel /out /opt/venv
ENV HOME=/tmp PYTHONUNBUFFERED=1
USER 65534:65534
ENTRYPOINT ["tickgate"]

# A submission's packages go into this stage alone, so nothing of theirs runs beside the labels.
FROM dependencies AS predictor
ARG REQUIREMENTS=""
# LightGBM, XGBoost and their kind link against the system's OpenMP.
ARG SYSTEM_PACKAGES=""
RUN if [ -n "$SYSTEM_PACKAGES" ]; then \
      apt-get update && apt-get install -y --no-install-recommends $SYSTEM_PACKAGES && rm -rf /var/lib/apt/lists/*; \
    fi \
 && if [ -n "$REQUIREMENTS" ]; then \
      printf '%s\n' "$REQUIREMENTS" > /tmp/extra.txt && pip install -r /tmp/extra.txt; \
    fi \
 && install -d -m 1777 /kaggle/working
COPY --from=wheel /out /opt/venv
ENV HOME=/tmp PYTHONUNBUFFERED=1
USER 65534:65534
ENTRYPOINT ["tickgate"]
