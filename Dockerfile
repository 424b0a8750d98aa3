FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
# --build-arg EXTRAS=[browser,bedrock]: browser for pages that need JavaScript, bedrock or vertex for Claude on another host
ARG EXTRAS=""
RUN python -m venv /opt/fleetdash \
    && /opt/fleetdash/bin/pip install --no-cache-dir --compile --constraint constraints.txt ".${EXTRAS}"

FROM python:3.11-slim
ARG EXTRAS=""
RUN case "$EXTRAS" in *browser*) \
    apt-get update && apt-get install --yes --no-install-recommends chromium && rm -r /var/lib/apt/lists/*;; esac
RUN useradd --uid 10001 --create-home fleetdash && install -d -o fleetdash -g fleetdash -m 700 /data
COPY --from=build /opt/fleetdash /opt/fleetdash
ENV PATH=/opt/fleetdash/bin:$PATH FLEETDASH_HOME=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
EXPOSE 8000
CMD ["fleetdash", "web", "--host", "0.0.0.0"]
