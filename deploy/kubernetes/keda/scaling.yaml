apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: jurystream-worker
spec:
  scaleTargetRef: { name: jurystream-worker }
  minReplicaCount: 2 # never 0: it is the workers that report the lag
  maxReplicaCount: 6 # the partitions of an input topic
  advanced:
    horizontalPodAutoscalerConfig:
      behavior: # each change rebalances the group, so make few
        scaleUp:
          stabilizationWindowSeconds: 120
          policies: [{ type: Pods, value: 2, periodSeconds: 120 }]
        scaleDown:
          stabilizationWindowSeconds: 600
          policies: [{ type: Pods, value: 1, periodSeconds: 300 }]
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        # The lag of the workers that are ready. More workers are no help while Triton or Kafka is away.
        query: |
          sum(max by (topic, partition) (
            jurystream_lag_records{namespace="jurystream", job="jurystream-worker"}
            and on (namespace, job, instance) jurystream_ready == 1
          ))
        threshold: "2000" # records for each worker
        ignoreNullValues: "false" # an unknown lag is not 0: keep the workers that there are
