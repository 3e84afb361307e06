# `serve` uses one GPU, so run one replica for each.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: jurystream-triton
spec:
  replicas: 1
  # An update needs no spare GPU. With a single replica, posts wait meanwhile.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  template:
    spec:
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      containers:
        - name: triton
          env:
            - { name: JURYSTREAM_DEVICE, value: cuda } # with no usable GPU, it stops and says why
            - { name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility" }
          resources:
            requests: { cpu: "2", memory: 10Gi, ephemeral-storage: 5Gi } # each model's process loads torch
            limits: { memory: 10Gi, nvidia.com/gpu: 1 }
