# Each pod runs a Triton of its own, so that no comment waits behind the workers' backlog.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: jurystream-api
spec:
  replicas: 2
  progressDeadlineSeconds: 2400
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
      shareProcessNamespace: true # gives the pod an init, which reaps the models of a Triton that was killed
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: jurystream-api }
      containers:
        - name: api
          image: jurystream-triton
          args: [api]
          envFrom:
            - configMapRef: { name: jurystream }
            - secretRef: { name: jurystream-api } # JURYSTREAM_API_KEYS, without which it does not start
          env:
            - { name: HOME, value: /tmp }
            - { name: JURYSTREAM_HOST, value: 0.0.0.0 }
            - { name: JURYSTREAM_API_PORT, value: "8080" }
            - name: JURYSTREAM_THREADS # the default counts the node's cores
              valueFrom:
                resourceFieldRef: { resource: requests.cpu }
          ports:
            - { name: http, containerPort: 8080 }
          # The port opens once every model has answered. Before that, a new pod downloads and compiles them.
          startupProbe:
            httpGet: { path: /live, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 360
          # Not /ready: a pod whose models are away still flags Coral's comments. With no pod, Coral would publish them.
          readinessProbe:
            httpGet: { path: /live, port: http }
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
            requests: { cpu: "2", memory: 6Gi, ephemeral-storage: 5Gi }
            limits: { memory: 6Gi } # compiling needs more than serving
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
