name: Test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  debian:
    name: DOLFINx 0.9, Debian 13
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: debian:13
      options: --shm-size=1g
    env:
      DEBIAN_FRONTEND: noninteractive
      OMPI_MCA_btl: self,sm
    steps:
      - uses: actions/checkout@v7
      - run: apt-get update && xargs apt-get install --yes --no-install-recommends <debian-packages.txt
      - run: ./run python -c 'import dolfinx; assert dolfinx.__version__.startswith("0.9."), dolfinx.__version__'
      - run: .ci/run

  conda:
    name: DOLFINx 0.11, conda-forge
    runs-on: ubuntu-latest
    timeout-minutes: 90
    defaults:
      run:
        shell: bash -el {0} # a login shell activates the environment
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
        with:
          environment-file: environment.yml
          cache-environment: true
      - run: ./run python -c 'import dolfinx; assert dolfinx.__version__.startswith("0.11."), dolfinx.__version__'
      - run: .ci/run
