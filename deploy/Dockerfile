# One image for the driver, the scheduler and the workers, so that their versions agree.
# From the project's root: docker build -f deploy/Dockerfile -t dwsc .
FROM python:3.13-slim

COPY pyproject.toml README.md LICENSE /src/
COPY dwsc /src/dwsc
RUN pip install --no-cache-dir "/src[s3]" && useradd --create-home --uid 1000 dwsc

USER 1000
ENV NUMBA_CACHE_DIR=/home/dwsc/.cache/numba
WORKDIR /data
CMD ["dwsc", "--help"]
