FROM python:3.13-slim AS build
RUN apt-get update && apt-get install --yes --no-install-recommends npm
RUN python -m venv /opt/kernelrank
COPY . /source
RUN /opt/kernelrank/bin/pip install --no-cache-dir /source
# GraphiQL's bundles go into the image, so that the container needs neither npm nor a CDN.
RUN /opt/kernelrank/bin/python -c "import pathlib, sys; from kernelrank.api.graphiql import fetch_bundles; \
    sys.exit(not fetch_bundles(pathlib.Path('/var/lib/kernelrank')))"

FROM python:3.13-slim
RUN useradd --uid 10001 --user-group --create-home kernelrank
COPY --from=build /opt/kernelrank /opt/kernelrank
COPY --from=build --chown=10001:10001 /var/lib/kernelrank /var/lib/kernelrank
ENV PATH=/opt/kernelrank/bin:$PATH KERNELRANK_DATA_DIR=/var/lib/kernelrank PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /home/kernelrank
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
CMD ["kernelrank", "serve", "--host", "0.0.0.0"]
