# Build from the top of the checkout. See docs/docker.md.
# BASE is Debian 13, or an image that has DOLFINx already, such as dolfinx/dolfinx:v0.11.0.
ARG BASE=debian:13
FROM ${BASE}

COPY debian-packages.txt /opt/rodfem/
RUN packages=tini \
 && { python3 -c 'import dolfinx' 2>/dev/null || packages="$packages $(cat /opt/rodfem/debian-packages.txt)"; } \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $packages \
 && apt-get clean && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home rodfem

# The DOLFINx image has a virtual environment of its own. The dependencies go first, so that edits keep this layer.
ENV PATH=/opt/venv/bin:$PATH
COPY pyproject.toml /opt/rodfem/
RUN { [ -n "$VIRTUAL_ENV" ] || python3 -m venv --system-site-packages /opt/venv; } \
 && python3 -c 'import tomllib; p = tomllib.load(open("/opt/rodfem/pyproject.toml", "rb"))["project"]; \
print(*p["dependencies"], *p["optional-dependencies"]["dev"], sep="\n")' >/tmp/requirements.txt \
 && python3 -m pip install --no-cache-dir --requirement /tmp/requirements.txt \
 && rm /tmp/requirements.txt

ENV XDG_CACHE_HOME=/var/cache/rodfem NUMBA_CACHE_DIR=/var/cache/rodfem/numba \
    MPLCONFIGDIR=/var/cache/rodfem/matplotlib MPLBACKEND=Agg OMP_NUM_THREADS=1
COPY . /opt/rodfem
# Any user id may run the image, so all can read the source, and all can write to the home and the caches.
RUN python3 -m pip install --no-cache-dir --no-deps --editable /opt/rodfem \
 && python3 -m compileall -q /opt/rodfem/rodfem \
 && python3 /opt/rodfem/docker/precompile.py \
 && find /var/cache/rodfem -name '*.o' -delete \
 && chmod -R a+rX /opt/rodfem \
 && chmod -R a+rwX /var/cache/rodfem /home/rodfem \
 && install -d -o rodfem -g rodfem -m 777 /work

WORKDIR /work
# Process 1 ignores signals that it has no handler for; tini passes them on.
ENTRYPOINT ["tini", "-s", "-g", "--", "bash", "/opt/rodfem/docker/entrypoint"]
