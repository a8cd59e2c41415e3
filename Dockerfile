# docs/service.md says how to run it.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package rowhouse \
    && packaging/licenses.py > THIRD-PARTY-NOTICES

FROM debian:bookworm-slim
COPY --from=build /source/target/release/rowhouse /usr/local/bin/
COPY --from=build /source/LICENSE /source/THIRD-PARTY-NOTICES /usr/share/doc/rowhouse/
RUN install -d -o 10001 -g 10001 /data
USER 10001:10001
WORKDIR /data
ENV ROWHOUSE_DB=/data/db
VOLUME /data
# ZooKeeper, REST, Thrift 1 and 2, the master, the console, RPC, and PostgreSQL.
EXPOSE 2181 8080 9090 9091 16000 16010 16020 16432
ENTRYPOINT ["rowhouse"]
# It refuses to start until it is given certificates, or --insecure.
CMD ["serve", "--bind", "0.0.0.0", "--advertise", "localhost"]
