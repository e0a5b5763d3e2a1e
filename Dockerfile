# docker build -t weir . && docker run -e WEIR_API_TOKEN -p 127.0.0.1:9347:9347 weir demo
FROM rust:1.95-bookworm AS build
WORKDIR /weir
COPY . .
RUN cargo build --release --locked --package weir && python3 packaging/licenses.py > THIRD-PARTY-LICENSES

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libsqlite3-0 libssl3 tzdata zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 10001 weir \
    && install -d -o weir /var/lib/weir
COPY --from=build /weir/target/release/weir /usr/local/bin/
COPY --from=build /weir/LICENSE /weir/THIRD-PARTY-LICENSES /usr/share/doc/weir/
USER weir
# A container's loopback cannot be reached from outside, and any other address needs WEIR_API_TOKEN.
ENV WEIR_DATA_DIR=/var/lib/weir WEIR_LISTEN=0.0.0.0:9347
VOLUME /var/lib/weir
EXPOSE 9347
ENTRYPOINT ["weir"]
CMD ["run"]
