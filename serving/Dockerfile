# From the repository's root: docker build -f serving/Dockerfile -t neurosweep .
FROM python:3.11-slim

RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml constraints.txt README.md /source/
COPY pipelines /source/pipelines
COPY src /source/src
RUN pip install --no-cache-dir -c /source/constraints.txt /source && rm -r /source

RUN useradd --create-home neurosweep && install -d -o neurosweep /state
USER neurosweep
WORKDIR /state
VOLUME /state
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/ping')"]

# Needs NEUROSWEEP_TOKEN, and MLFLOW_TRACKING_URI unless the arguments are --bundle DIR.
ENTRYPOINT ["neurosweep", "serve", "--host", "0.0.0.0"]
CMD ["--name", "neurosweep"]
