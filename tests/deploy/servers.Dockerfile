# Stand-ins for the official PostgreSQL and Redis images, so that nothing is pulled. They hold Debian's
# builds, which SERVERS has already, and honour what compose.yaml asks of the official ones.
ARG SERVERS
FROM $SERVERS AS redis
USER redis

FROM $SERVERS AS postgres
ENV PGDATA=/var/lib/postgresql/data
RUN ln -sf /usr/lib/postgresql/*/bin/* /usr/local/bin/ && install -d -o postgres -g postgres -m 700 $PGDATA
USER postgres
ENTRYPOINT ["sh", "-ec", "\
    if [ ! -s $PGDATA/PG_VERSION ]; then \
        initdb -E UTF8 -U $POSTGRES_USER --pwfile $POSTGRES_PASSWORD_FILE --auth-host scram-sha-256; \
        echo \"CREATE DATABASE $POSTGRES_USER\" | postgres --single postgres; \
        echo 'host all all all scram-sha-256' >> $PGDATA/pg_hba.conf; \
    fi; \
    exec \"$@\" -c listen_addresses='*'", "sh"]
