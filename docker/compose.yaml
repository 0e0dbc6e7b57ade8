# docker compose -f docker/compose.yaml run --rm rodfem -n 2 demos/band_saw.py
name: rodfem
services:
  rodfem:
    image: rodfem
    pull_policy: never # a registry's image of this name would be someone else's
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        BASE: ${RODFEM_BASE:-debian:13}
    shm_size: 1gb # MPI's ranks talk through /dev/shm, which by default has 64 MB
    volumes:
      - ${PWD:-..}:/work
      - cache:/var/cache/rodfem
volumes:
  cache:
