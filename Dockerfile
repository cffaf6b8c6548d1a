FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked --package dayend \
    && install --strip target/release/dayend /usr/local/bin/dayend \
    && PYTHONUTF8=1 python3 scripts/notices.py >THIRD-PARTY

FROM debian:bookworm-slim
# Schedules need the time zones. tini collects the processes that commands leave behind.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates tini tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --user-group --create-home --home-dir /var/lib/dayend dayend
COPY --from=build /usr/local/bin/dayend /usr/local/bin/dayend
COPY --from=build /source/LICENSE-* /source/THIRD-PARTY /usr/share/doc/dayend/
USER 65532:65532
WORKDIR /var/lib/dayend
EXPOSE 7070
ENTRYPOINT ["tini", "--", "dayend"]
# It starts once it is given DAYEND_TLS_CERT and DAYEND_TLS_KEY, or DAYEND_PLAIN_HTTP=true.
CMD ["serve", "--listen", "0.0.0.0:7070"]
