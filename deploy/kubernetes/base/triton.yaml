# ../cpu and ../gpu add the number of replicas and their resources.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: jurystream-triton
spec:
  progressDeadlineSeconds: 2400
  selector:
    matchLabels: { app.kubernetes.io/name: jurystream-triton }
  template:
    metadata:
      labels: { app.kubernetes.io/name: jurystream-triton }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector: { kubernetes.io/os: linux, kubernetes.io/arch: amd64 }
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000 # the image's user
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      shareProcessNamespace: true # gives the pod an init, which reaps the models of a Triton that `serve` killed
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: jurystream-triton }
      containers:
        - name: triton
          image: jurystream-triton
          args: [serve]
          envFrom:
            - configMapRef: { name: jurystream-triton }
          env:
            - { name: HOME, value: /tmp }
            - { name: JURYSTREAM_HOST, value: 0.0.0.0 }
            - { name: JURYSTREAM_TRITON_PORT, value: "8001" }
            - { name: JURYSTREAM_TRITON_METRICS_PORT, value: "8002" }
            - name: JURYSTREAM_THREADS # the default counts the node's cores
              valueFrom:
                resourceFieldRef: { resource: requests.cpu }
          ports:
            - { name: grpc, containerPort: 8001 }
            - { name: metrics, containerPort: 8002 }
          # The port opens once every model has answered. Before that, a new pod downloads and compiles them.
          startupProbe:
            tcpSocket: { port: grpc }
            periodSeconds: 5
            failureThreshold: 360
          readinessProbe:
            tcpSocket: { port: grpc }
            periodSeconds: 5
          # `serve` restarts a Triton whose model dies or hangs, and allows it ten minutes. This is for when that fails.
          livenessProbe:
            tcpSocket: { port: grpc }
            periodSeconds: 30
            failureThreshold: 22
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: cache, mountPath: /cache }
            - { name: shm, mountPath: /dev/shm }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: cache, emptyDir: {} }
        - { name: shm, emptyDir: { medium: Memory, sizeLimit: 1Gi } }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: jurystream-triton
spec:
  clusterIP: None # a client shares its requests among all the addresses. One virtual address would pin it to one pod
  selector: { app.kubernetes.io/name: jurystream-triton }
  ports:
    - { name: grpc, port: 8001, targetPort: grpc }
---
# Triton has no access control.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: jurystream-triton
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: jurystream-triton }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: jurystream-worker }
      ports: [{ port: grpc }]
    - from:
        - namespaceSelector: {}
      ports: [{ port: metrics }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: jurystream-triton
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: jurystream-triton }
