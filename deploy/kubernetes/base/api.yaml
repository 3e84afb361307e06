apiVersion: apps/v1
kind: Deployment
metadata:
  name: jurystream-api
spec:
  replicas: 2
  progressDeadlineSeconds: 2400 # at first they wait for Triton
  selector:
    matchLabels: { app.kubernetes.io/name: jurystream-api }
  template:
    metadata:
      labels: { app.kubernetes.io/name: jurystream-api }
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
            matchLabels: { app.kubernetes.io/name: jurystream-api }
      containers:
        - name: api
          image: jurystream-worker
          args: [api]
          envFrom:
            - configMapRef: { name: jurystream }
            - secretRef: { name: jurystream-api } # JURYSTREAM_API_KEYS, without which it does not start
          env:
            - { name: HOME, value: /tmp }
            - { name: JURYSTREAM_HOST, value: 0.0.0.0 }
            - { name: JURYSTREAM_API_PORT, value: "8080" }
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /live, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /live, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              sleep: { seconds: 5 } # until the Service no longer sends it requests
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
apiVersion: v1
kind: Service
metadata:
  name: jurystream-api
spec:
  selector: { app.kubernetes.io/name: jurystream-api }
  ports:
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: jurystream-api
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: jurystream-api }
