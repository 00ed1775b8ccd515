# One bench from four pods, which meet in Redis: see docs/reference/scaling.md. Kubernetes 1.29 or later.
# Rank 0 prints the result and exits with the verdict, so the Job succeeds only on a pass.
apiVersion: batch/v1
kind: Job
metadata:
  name: tokenpace-bench
spec:
  completionMode: Indexed
  # These two and TOKENPACE_RANKS must be equal.
  completions: 4
  parallelism: 4
  # A rank that started again would send its share of the load twice.
  backoffLimitPerIndex: 0
  activeDeadlineSeconds: 1800
  template:
    metadata:
      labels: &labels
        app.kubernetes.io/name: tokenpace
        app.kubernetes.io/component: bench
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: *labels }
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: bench
          image: tokenpace:0.1.0
          args:
            - bench
            - engine:8000
            - --cluster=redis://redis:6379
            - --budget=chat
            - --concurrency=256
            - --duration=5m
          # Kubernetes sets JOB_COMPLETION_INDEX, which is the rank.
          env:
            - { name: TOKENPACE_RANKS, value: "4" }
            - name: TOKENPACE_JOB
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['batch.kubernetes.io/controller-uid']
            - name: TOKENPACE_DB
              valueFrom:
                secretKeyRef: { name: tokenpace, key: TOKENPACE_DB, optional: true }
            - name: TOKENPACE_CLUSTER_PASSWORD
              valueFrom:
                secretKeyRef: { name: tokenpace, key: TOKENPACE_CLUSTER_PASSWORD, optional: true }
          # No CPU limit: throttling would be measured as latency.
          resources:
            requests: { cpu: "1", memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: store, mountPath: /var/lib/tokenpace }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: store, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
