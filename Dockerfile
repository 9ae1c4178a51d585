FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --all-features && strip target/release/codemode

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -r /var/lib/apt/lists \
    && useradd --uid 10001 --create-home codemode
COPY --from=build /source/target/release/codemode /usr/local/bin/
COPY LICENSE-* /usr/share/doc/codemode/
USER 10001
WORKDIR /home/codemode
EXPOSE 8080
ENTRYPOINT ["codemode"]
CMD ["serve", "--config", "/etc/codemode/config.json5", "--http", "0.0.0.0:8080"]
