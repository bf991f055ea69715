# A broker that listens beyond the container's loopback, and so demands TLS and a certificate.
# Its first start makes the certificates, in the volume:
#
#   podman build -t plait .          # docker build -f Containerfile -t plait .
#   podman run -d --name plait -p 7400:7400 -p 7400:7400/udp -v plait:/var/lib/plait plait
#   podman exec plait plait status
#   podman cp plait:/var/lib/plait/certs .
#   plait status --ca certs/ca.pem --cert certs/operator.pem --key certs/operator.key
#
# For settings of your own, mount their folder at /etc/plait and give the command
# `plait broker --config /etc/plait/plait.toml`. The broker runs as user and group 7400.
#
# scripts/test-debian-13 carries out these steps, and refuses instructions that it does not know.

FROM debian:13-slim AS build
WORKDIR /src
COPY scripts/install-packages scripts/
RUN scripts/install-packages build
COPY . .
RUN cmake --preset release -DPLAIT_BUILD_TESTS=OFF \
 && cmake --build --preset release --parallel "$(nproc)" --target package \
 && mv build/release/plait_*.deb /plait.deb

FROM debian:13-slim
COPY --from=build /plait.deb /tmp/
RUN groupadd --gid 7400 plait \
 && useradd --uid 7400 --gid plait --home-dir /var/lib/plait --shell /usr/sbin/nologin plait \
 && apt-get update \
 && apt-get install --yes --no-install-recommends /tmp/plait.deb \
 && rm -rf /tmp/plait.deb /var/lib/apt/lists/*
COPY packaging/container/plait.toml /etc/plait/
COPY packaging/container/plait-start /usr/local/bin/
# A checkout's files have the modes of its owner's umask.
RUN chmod 644 /etc/plait/plait.toml && chmod 755 /usr/local/bin/plait-start

# For the client commands, inside the container.
ENV PLAIT_CA=/var/lib/plait/certs/ca.pem \
    PLAIT_CERT=/var/lib/plait/certs/operator.pem \
    PLAIT_KEY=/var/lib/plait/certs/operator.key
USER 7400:7400
WORKDIR /var/lib/plait
VOLUME /var/lib/plait
EXPOSE 7400 7400/udp 8883 7480
CMD ["plait-start"]
