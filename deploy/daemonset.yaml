# One vtdiag for each node. The namespace must admit hostPID and added
# capabilities: pod-security.kubernetes.io/enforce=privileged.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: vtdiag
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: vtdiag
  template:
    metadata:
      labels:
        app.kubernetes.io/name: vtdiag
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      tolerations:
        - operator: Exists
      containers:
        - name: vtdiag
          # Build it with the Dockerfile in this folder.
          image: vtdiag:latest
          imagePullPolicy: IfNotPresent
          args: [serve, -all, -listen, ":9464"]
          ports:
            - name: metrics
              containerPort: 9464
          readinessProbe:
            httpGet:
              path: /healthz
              port: metrics
          resources:
            requests:
              cpu: 50m
              memory: 200Mi
            limits:
              memory: 1Gi
          securityContext:
            # Kubernetes gives added capabilities to no other user.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            # The default profile forbids reading a process that has another.
            # This field needs Kubernetes 1.30.
            appArmorProfile:
              type: Unconfined
            capabilities:
              drop: [ALL]
              add:
                - SYS_PTRACE
                - DAC_READ_SEARCH
                # Only for -jfr and -lifecycle, which attach to other users' JVMs:
                # - KILL
                # - SETUID
                # - SETGID
                # For eBPF profiles and the stacks of running tasks. A node whose
                # kernel.perf_event_paranoid is above 2 wants SYS_ADMIN instead.
                # - BPF
                # - PERFMON
