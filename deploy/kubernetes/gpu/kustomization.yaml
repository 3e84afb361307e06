apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - path: triton.yaml
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: jurystream-worker
      spec:
        template:
          spec:
            containers:
              - name: worker
                env:
                  - { name: JURYSTREAM_IN_FLIGHT, value: "4" }
