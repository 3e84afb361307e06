# `serve` uses one GPU, so run one replica for each.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: jurystream-triton
spec:
  replicas: 1
  # An update needs no spare GPU. Posts wait meanwhile, and with a single replica the API is away.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  template:
    spec:
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      containers:
        - name: triton
          env:
            - { name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility" }
          resources:
            requests: { cpu: "2", memory: 6Gi, ephemeral-storage: 5Gi } # each model's process loads torch
            limits: { memory: 10Gi, nvidia.com/gpu: 1 }
