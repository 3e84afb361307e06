# What a site has to set is in this file. Apply ../cpu or ../gpu: see docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: jurystream

resources:
  - triton.yaml
  - worker.yaml
  - api.yaml

components:
  - ../keda # scales the workers on their lag
  - ../prometheus-operator # has Prometheus scrape the pods
  # - ../console # the moderators' console, which needs PostgreSQL

images:
  - { name: jurystream-worker, newName: registry.example/jurystream-worker, newTag: "1" }
  - { name: jurystream-triton, newName: registry.example/jurystream-triton, newTag: "1" }

# A change to either list restarts the pods that read it, and no others.
configMapGenerator:
  - name: jurystream # the workers and the API
    literals:
      - JURYSTREAM_BUNDLE=open
      - JURYSTREAM_KAFKA=kafka.example:9092
  - name: jurystream-triton # the workers' Triton
    literals:
      - JURYSTREAM_BUNDLE=open
