# Kaggle's hidden rerun. Start it with `make rerun`, which checks and sets the variables below, tells the
# gateway why the predictor's container ended, and removes everything afterwards. See docs/rerun.md.

x-confined: &confined
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  networks: [rerun]
  dns: [127.0.0.1]  # or Docker would pass unknown names on to the host's resolver

services:
  inference_server:
    <<: *confined
    image: ${RERUN_PREDICTOR_IMAGE:-tickgate-predictor}
    build:
      context: .
      target: predictor
      args:
        BASE_IMAGE: ${BASE_IMAGE:-python:3.12-slim}
        REQUIREMENTS: ${RERUN_REQUIREMENTS:-}
        SYSTEM_PACKAGES: ${RERUN_SYSTEM_PACKAGES:-}
    command: [serve, --once, "--address=0.0.0.0:50051", "${RERUN_PREDICTOR:-zero}"]
    environment:
      KAGGLE_IS_COMPETITION_RERUN: "1"
    user: ${RERUN_PREDICTOR_USER:-65534:65534}
    working_dir: /kaggle/working
    volumes:
      - ${RERUN_INPUT:-./examples}:/kaggle/input:ro
      - ${RERUN_SOURCE:-./examples}:/kaggle/src:ro
    tmpfs:
      - /kaggle/working:exec,mode=1777
      - /tmp:exec,mode=1777
    mem_limit: ${MEMORY:-30g}
    memswap_limit: ${MEMORY:-30g}  # the same figure means no swap
    cpus: ${CPUS:-0}
    pids_limit: 1024  # PIDS overrides it from a second file, since Compose 1 takes no variable here
    logging:
      driver: json-file
      options: {max-size: 10m}

  gateway:
    <<: *confined
    image: tickgate-gateway
    build:
      context: .
      target: gateway
      args:
        BASE_IMAGE: ${BASE_IMAGE:-python:3.12-slim}
    command: run --connect inference_server:50051 ${RERUN_ARGUMENTS:-}
    depends_on: [inference_server]
    user: ${RERUN_USER:-0:0}
    working_dir: /results
    volumes:
      - ${RERUN_DATA:-./examples}:${RERUN_DATA_TARGET:-/data}:ro
      - ${RERUN_OUT:-./runs}:/results
      - ${RERUN_NOTES:-./examples}:/notes:ro
      - /tmp

networks:
  rerun:
    internal: true
    driver_opts:
      com.docker.network.bridge.inhibit_ipv4: "true"  # the host gets no address on this network
