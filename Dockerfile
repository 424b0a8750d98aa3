FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
# For Claude on another host: --build-arg EXTRAS=[bedrock] or [vertex]
ARG EXTRAS=""
RUN python -m venv /opt/fleetdash \
    && /opt/fleetdash/bin/pip install --no-cache-dir --compile --constraint constraints.txt ".${EXTRAS}"

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home fleetdash && install -d -o fleetdash -g fleetdash -m 700 /data
COPY --from=build /opt/fleetdash /opt/fleetdash
ENV PATH=/opt/fleetdash/bin:$PATH FLEETDASH_HOME=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
EXPOSE 8000
CMD ["fleetdash", "web", "--host", "0.0.0.0"]
