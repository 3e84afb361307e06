# Build from the repository's root. The wheels bring tritonserver and the CUDA libraries with them.
# Both images hold weights that are not for commercial use, though they load only `open`. See /source/NOTICE.
FROM python:3.12-slim-bookworm AS base
RUN useradd --create-home jurystream && install -d -o jurystream /cache /data
ENV JURYSTREAM_BUNDLE=open JURYSTREAM_CACHE_DIR=/cache HF_HOME=/cache/huggingface
COPY . /source

FROM base AS worker
RUN pip install --no-cache-dir '/source[console,registry]'
USER jurystream
ENTRYPOINT ["jurystream"]
CMD ["worker"]

FROM base AS triton
RUN pip install --no-cache-dir '/source[local]'
# GKE mounts NVIDIA's driver here, and tells the loader nothing.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER jurystream
ENTRYPOINT ["jurystream"]
CMD ["serve"]
