apiVersion: apps/v1
kind: Deployment
metadata:
  name: jurystream-worker
spec:
  # No replicas here, or each apply would undo what ../keda has chosen.
  progressDeadlineSeconds: 2400 # at first they wait for Triton
  selector:
    matchLabels: { app.kubernetes.io/name: jurystream-worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: jurystream-worker }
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
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: jurystream-worker }
      containers:
        - name: worker
          image: jurystream-worker
          args: [worker]
          envFrom:
            - configMapRef: { name: jurystream }
            - secretRef: { name: jurystream-kafka, optional: true }
          env:
            - { name: HOME, value: /tmp }
            - { name: JURYSTREAM_HOST, value: 0.0.0.0 }
            - { name: JURYSTREAM_TRITON, value: "jurystream-triton:8001" }
            - { name: JURYSTREAM_HEALTH_PORT, value: "9464" }
          ports:
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /live, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /ready, port: metrics }
            timeoutSeconds: 5 # it may wait two seconds for a model
          livenessProbe:
            httpGet: { path: /live, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: jurystream-worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: jurystream-worker }
