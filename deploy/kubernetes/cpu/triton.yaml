apiVersion: apps/v1
kind: Deployment
metadata:
  name: jurystream-triton
spec:
  replicas: 2
  # When an old pod goes, the new one must be in DNS, past its caches.
  minReadySeconds: 40
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  template:
    spec:
      containers:
        - name: triton
          resources:
            requests: { cpu: "2", memory: 6Gi, ephemeral-storage: 5Gi }
            limits: { memory: 6Gi } # compiling needs more than serving
