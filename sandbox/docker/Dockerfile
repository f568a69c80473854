# The system that commands see under Docker. Greenbump builds it on first use.
ARG BASE
FROM $BASE
ARG MIRROR
RUN set -eu; \
    if [ -n "$MIRROR" ]; then \
        . /etc/os-release; \
        rm -f /etc/apt/sources.list.d/*; \
        echo "deb $MIRROR $VERSION_CODENAME main" > /etc/apt/sources.list; \
    fi; \
    mkdir -p /etc/postgresql-common; \
    echo "create_main_cluster = false" > /etc/postgresql-common/createcluster.conf; \
    apt-get update; \
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        bash ca-certificates curl g++ git libatomic1 libffi-dev libpq-dev make media-types netbase patch \
        pkg-config postgresql procps python3 python3-dev python3-venv redis-server tzdata unzip xz-utils; \
    rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb; \
    chmod 755 /root
