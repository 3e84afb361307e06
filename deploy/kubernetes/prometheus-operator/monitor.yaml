# It watches pods and not Services, so that a pod which is not ready is scraped too.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: jurystream
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchExpressions:
      - key: app.kubernetes.io/name
        operator: In
        values: [jurystream-worker, jurystream-api, jurystream-triton]
  podMetricsEndpoints:
    - { port: metrics, interval: 15s }
    - { port: http, interval: 15s }
