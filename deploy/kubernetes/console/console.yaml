apiVersion: apps/v1
kind: Deployment
metadata:
  name: jurystream-console
spec:
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: jurystream-console }
  template:
    metadata:
      labels: { app.kubernetes.io/name: jurystream-console }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector: { kubernetes.io/os: linux, kubernetes.io/arch: amd64 }
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000 # the image's user
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: console
          image: jurystream-worker
          args: [console]
          envFrom:
            - configMapRef: { name: jurystream }
            - secretRef: { name: jurystream-kafka, optional: true }
            - secretRef: { name: jurystream-console }
          env:
            - name: JURYSTREAM_DATABASE # by name, so that no pod starts on a SQLite file that it would lose
              valueFrom:
                secretKeyRef: { name: jurystream-console, key: JURYSTREAM_DATABASE }
            - { name: HOME, value: /tmp }
            - { name: JURYSTREAM_HOST, value: 0.0.0.0 }
            - { name: JURYSTREAM_CONSOLE_PORT, value: "8090" }
            - { name: JURYSTREAM_TRITON, value: "jurystream-triton:8001" } # for trying a comment
          ports:
            - { name: http, containerPort: 8090 }
          startupProbe:
            httpGet: { path: /live, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /ready, port: http }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /live, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 1536Mi }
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
  name: jurystream-console
spec:
  selector: { app.kubernetes.io/name: jurystream-console }
  ports:
    - { name: http, port: 8090, targetPort: http }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: jurystream-triton-for-console
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: jurystream-triton }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: jurystream-console }
      ports: [{ port: grpc }]
