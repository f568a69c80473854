# One image for the web server, the workers and the scheduler. BASE must be Debian 12 or newer.
ARG BASE=debian:bookworm-slim

FROM $BASE AS system
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates git openssh-client python3 tini tzdata \
    && rm -rf /var/lib/apt/lists/*
# So that an authority that BASE adds, such as a company proxy's, is trusted by every client.
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt

FROM system AS build
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends python3-venv
ARG PIP_INDEX_URL
ENV PIP_CERT=$SSL_CERT_FILE UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 VIRTUAL_ENV=/opt/greenbump
WORKDIR /source
COPY pyproject.toml requirements.txt ./
RUN python3 -m venv /opt/greenbump \
    && /opt/greenbump/bin/pip install --no-cache-dir --constraint requirements.txt uv \
    && UV_DEFAULT_INDEX=$PIP_INDEX_URL /opt/greenbump/bin/uv pip install \
        --constraint requirements.txt --requirement pyproject.toml
COPY . .
RUN UV_DEFAULT_INDEX=$PIP_INDEX_URL /opt/greenbump/bin/uv pip install --no-deps .

FROM system
# A new volume takes its owner from the folder that it is mounted on. The id is no account's on a usual host.
RUN useradd --uid 60900 --user-group --create-home greenbump \
    && install -d -o greenbump -g greenbump -m 700 /data/web /data/worker /data/scheduler /keys
COPY --from=build /opt/greenbump /opt/greenbump
COPY deploy/make-secrets deploy/with-engine /usr/local/bin/
ENV PATH=/opt/greenbump/bin:$PATH GREENBUMP_HOME=/data/web GREENBUMP_LOG_FORMAT=json GREENBUMP_LOG_LEVEL=info
USER greenbump
EXPOSE 8000
ENTRYPOINT ["tini", "--"]
CMD ["greenbump", "serve", "--host", "0.0.0.0", "--workers", "0"]
