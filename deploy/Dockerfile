# UNTESTED: this file has never been built or run.
#
# From the root of the repository:  docker build --file deploy/Dockerfile --tag amqp10 .

FROM rust:1-trixie AS build
RUN apt-get update && apt-get install --yes --no-install-recommends libclang-dev
WORKDIR /source
COPY . .
# The first build compiles RocksDB, in about 33 CPU-minutes. The second cache keeps it.
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/root/.cache/amqp10 \
    --mount=type=cache,target=/source/target \
    make build && install target/release/amqp10 /usr/local/bin/

FROM debian:trixie-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates libstdc++6 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin amqp10 \
    && install --directory --owner amqp10 --group amqp10 --mode 0700 /var/lib/amqp10
COPY --from=build /usr/local/bin/amqp10 /usr/local/bin/
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV AMQP10_DATA_DIR=/var/lib/amqp10
VOLUME /var/lib/amqp10
EXPOSE 5672 15672
ENTRYPOINT ["amqp10"]
# On these addresses the node needs users (AMQP10_CONFIG), or else AMQP10_ALLOW_ANONYMOUS=true.
CMD ["serve", "--listen", "0.0.0.0:5672", "--http", "0.0.0.0:15672"]
