# From source:                        docker build --tag podgate .
# From a static binary, DIR/podgate:  docker build --tag podgate --target prebuilt --file Dockerfile DIR

FROM scratch AS empty
LABEL org.opencontainers.image.title="podgate" org.opencontainers.image.licenses="Apache-2.0"
USER 65532:65532
EXPOSE 8080 9443
ENTRYPOINT ["/podgate"]
CMD ["run"]

FROM empty AS prebuilt
COPY podgate /podgate

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo rustc --locked --release --bin podgate -- -C target-feature=+crt-static

FROM empty
COPY --from=build /source/target/release/podgate /podgate
