# Replicas of the gateway, which share their state through Redis: see docs/reference/scaling.md.
# Set the image, the targets and Redis's address, and make the Secret as docs/guides/install.md shows.
apiVersion: v1
kind: ConfigMap
metadata:
  name: tokenpace-gateway
data:
  tokenpace.toml: |
    [targets.engine]
    url = "http://engine:8000"

    [routes.default]
    targets = ["engine"]
    budget = "chat"

    [keys.app]
    key_env = "APP_KEY"

    # For Prometheus, which should scrape each pod, and the operator's page.
    # Any other key is shown only its own requests.
    [keys.admin]
    key_env = "ADMIN_KEY"
    admin = true
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tokenpace-gateway
spec:
  replicas: 2
  serviceName: tokenpace-gateway
  podManagementPolicy: Parallel
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: tokenpace
      app.kubernetes.io/component: gateway
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than preStop and --drain-timeout together.
      terminationGracePeriodSeconds: 135
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: gateway
          image: tokenpace:0.1.0
          args:
            - serve
            - --config=/etc/tokenpace/tokenpace.toml
            - --listen=0.0.0.0:4000
            - --cluster=redis://redis:6379
            - --drain-timeout=2m
            - --max-connections=4000
          # The keys, and TOKENPACE_DB for a store in PostgreSQL that all pods share.
          envFrom:
            - secretRef: { name: tokenpace }
          ports:
            - { name: http, containerPort: 4000 }
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          lifecycle:
            # SIGTERM closes the port at once, so the Service must first stop sending to it.
            preStop:
              exec: { command: [sleep, "5"] }
          # No CPU limit: throttling would add to every latency.
          resources:
            requests: { cpu: "1", memory: 256Mi }
            # At worst: 1 GiB of requests and replies (--max-buffered), 256 KB for each connection,
            # and 768 MiB for the rest. Add twice the max_mb of each route's cache.
            limits: { memory: 3Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/tokenpace, readOnly: true }
            - { name: store, mountPath: /var/lib/tokenpace }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: tokenpace-gateway } }
        - { name: tmp, emptyDir: {} }
  # A pod's records, or those that wait for PostgreSQL, must outlast a rollout.
  volumeClaimTemplates:
    - metadata: { name: store }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: tokenpace-gateway
spec:
  selector:
    app.kubernetes.io/name: tokenpace
    app.kubernetes.io/component: gateway
  ports:
    - { name: http, port: 4000, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tokenpace-gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: tokenpace
      app.kubernetes.io/component: gateway
