# Kaggle's hidden rerun. `docker compose up` replays synthetic days from one container to the other, and
# prints the score. For your own files and data, use `tickgate rerun`. See docs/rerun.md.

x-confined: &confined
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  dns: [127.0.0.1]  # or Docker would pass unknown names on to the host's resolver
  tmpfs: ["/tmp:exec,mode=1777"]

services:
  inference_server:
    <<: *confined
    image: tickgate-predictor
    build:
      context: .
      dockerfile: tickgate/hosts/container/Dockerfile
      target: predictor
      args:
        BASE_IMAGE: ${BASE_IMAGE:-python:3.12-slim}
    command: [serve, --once, "--address=0.0.0.0:50051", "${PREDICTOR:-zero}"]
    working_dir: /tmp
    volumes: ["./examples:/tmp/examples:ro"]
    mem_limit: ${MEMORY:-30g}
    memswap_limit: ${MEMORY:-30g}  # the same figure means no swap
    shm_size: ${MEMORY:-30g}  # PyTorch's loaders need more than Docker's 64 MB; it counts as memory
    cpus: ${CPUS:-0}
    pids_limit: 1024
    logging:
      driver: json-file
      options: {max-size: 10m}

  gateway:
    <<: *confined
    image: tickgate-gateway
    build:
      context: .
      dockerfile: tickgate/hosts/container/Dockerfile
      target: gateway
      args:
        BASE_IMAGE: ${BASE_IMAGE:-python:3.12-slim}
    command: run --connect inference_server:50051 ${ARGS:-}
    depends_on: [inference_server]
    working_dir: /results
    volumes: [/results]

networks:
  default:
    internal: true
    driver_opts:
      com.docker.network.bridge.inhibit_ipv4: "true"  # the host gets no address on this network
