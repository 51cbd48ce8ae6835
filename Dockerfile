# The default target is the server. `--target lab` adds JupyterLab.
FROM python:3.13-slim AS build
RUN python -m venv /opt/jingu
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY notebooks/ notebooks/
COPY src/ src/
# Extras to install, with commas, such as feishu,semantic.
ARG EXTRAS=""
RUN /opt/jingu/bin/pip install --no-cache-dir --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}"

FROM build AS build-lab
RUN /opt/jingu/bin/pip install --no-cache-dir --constraint constraints.txt '.[lab]'

FROM python:3.13-slim AS base
RUN useradd --uid 10001 --user-group --create-home jingu \
    && install -d -o jingu -g jingu -m 0700 /data
ENV PATH=/opt/jingu/bin:$PATH JINGU_HOME=/data PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /home/jingu
VOLUME /data
ENTRYPOINT ["jingu"]

FROM base AS lab
COPY --from=build-lab /opt/jingu /opt/jingu
EXPOSE 8888
CMD ["lab", "--host", "0.0.0.0", "--port", "8888", "--no-browser"]

FROM base AS server
COPY --from=build /opt/jingu /opt/jingu
EXPOSE 8640
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8640); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8640"]
