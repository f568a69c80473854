#!/bin/sh
# Starts the named servers on the sandbox's loopback, and returns once they answer.
set -eu
HERE=$(dirname "$0")
DATA=/tmp/.services
PATH=$(ls -d /usr/lib/postgresql/*/bin /usr/pgsql-*/bin 2>/dev/null | sort -V | tail -n 1):$PATH
PATH=${PATH#:}

need() {
    command -v "$1" >/dev/null && return
    echo "The $2 service needs $1, which is not installed. Install the $3 package."
    exit 1
}

# await SERVICE PID PROBE...
await() {
    service=$1 pid=$2
    shift 2
    until "$@" >/dev/null 2>&1; do
        if ! kill -0 "$pid" 2>/dev/null; then
            echo "The $service service did not start: $(tail -n 5 "$DATA/$service.log")"
            exit 1
        fi
        sleep 0.01
    done
}

# An empty cluster takes a second to make and a moment to copy, so it is made once.
make_cluster() {
    need initdb postgres postgresql
    initdb --username=postgres --auth=trust --encoding=UTF8 --locale=C.UTF-8 --no-sync --wal-segsize=1 "$1"
}

start_postgres() {
    cp -R "$HERE/cluster/data" "$DATA/postgres"
    chmod 700 "$DATA/postgres"
    postgres -D "$DATA/postgres" -k /tmp -h localhost -c fsync=off -c full_page_writes=off \
        -c synchronous_commit=off -c shared_buffers=64MB -c max_wal_size=256MB >"$DATA/postgres.log" 2>&1 &
    await postgres $! pg_isready -h 127.0.0.1 -U postgres
    user=${POSTGRES_USER:-postgres}
    psql -qX -h 127.0.0.1 -U postgres -v ON_ERROR_STOP=1 -v user="$user" -v db="${POSTGRES_DB:-$user}" <<'SQL'
SELECT format('CREATE ROLE %I SUPERUSER CREATEDB LOGIN', :'user') WHERE :'user' <> 'postgres' \gexec
SELECT format('CREATE DATABASE %I OWNER %I', :'db', :'user')
WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = :'db') \gexec
SQL
}

start_redis() {
    need redis-server redis redis-server
    redis-server --dir "$DATA" --save "" >"$DATA/redis.log" 2>&1 &
    await redis $! redis-cli ping
}

if [ "$1" = make-cluster ]; then
    make_cluster "$2"
    exit
fi
mkdir "$DATA"
starting=
for service; do
    "start_$service" &
    starting="$starting $!"
done
for pid in $starting; do wait "$pid"; done
