# From the top of a clone: docker build -f deploy/Dockerfile -t tokenpace:0.1.0 .
FROM debian:12-slim AS build
WORKDIR /src
COPY . .
RUN ./run package

FROM debian:12-slim
COPY --from=build /src/build/packages/*.deb /tmp/packages/
RUN apt-get update \
    && apt-get install -y --no-install-recommends /tmp/packages/*.deb \
    && rm -rf /tmp/packages /var/lib/apt/lists/* \
    && install -d -o 65532 -g 65532 /var/lib/tokenpace
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
# hadolint ignore=DL3064
ENV HOME=/var/lib/tokenpace TOKENPACE_DB=/var/lib/tokenpace/runs.db
WORKDIR /var/lib/tokenpace
EXPOSE 4000
ENTRYPOINT ["tokenpace"]
CMD ["--help"]
