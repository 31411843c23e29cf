# From the project's root: docker build -f deploy/Dockerfile -t hasrun .

FROM debian:12-slim AS build
COPY . /source
RUN /source/dev build bin/hasrund bin/hasrun \
    && install -s /source/build/bin/hasrund /source/build/bin/hasrun /usr/local/bin

FROM debian:12-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates libcurl4 libgrpc++1.51 libpq5 libprometheus-cpp-pull1.0 \
        libpugixml1v5 librocksdb7.8 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 7433 --user-group --home-dir /var/lib/hasrun hasrun \
    && install -d -o hasrun -g hasrun -m 700 /var/lib/hasrun
COPY --from=build /usr/local/bin/hasrund /usr/local/bin/hasrun /usr/local/bin/

USER 7433:7433
# For `docker exec CONTAINER hasrun admin ...`, which needs no token.
ENV HASRUN_SERVER=unix:/var/lib/hasrun/socket
ENV XDG_CACHE_HOME=/tmp
VOLUME /var/lib/hasrun
EXPOSE 7433
HEALTHCHECK CMD ["hasrun", "whoami"]
ENTRYPOINT ["hasrund", "--dir", "/var/lib/hasrun"]
