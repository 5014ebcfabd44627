apiVersion: ray.io/v1
kind: RayService
metadata:
  name: goodform
spec:
  excludeHeadPodFromServeSvc: true
  # `args` are goodform's settings. A change here is applied in place, with no new cluster.
  serveConfigV2: |
    proxy_location: EveryNode
    http_options: {host: 0.0.0.0, port: 8000}
    applications:
      - name: goodform
        import_path: goodform.deployments.app:build
        args:
          model: Qwen/Qwen3-4B-Instruct-2507
          contracts: /etc/goodform/contracts
          log_format: json
          request_seconds: 600
          engine:
            autoscaling: {min_replicas: 2, max_replicas: 8}
            vllm: {max_model_len: 32768}
        deployments:
          - name: gateway
            num_replicas: 2
            # Off the head, which may fail, and off the GPU pods, which should be free to go.
            ray_actor_options: {num_cpus: 0, resources: {gateway: 1}}

  rayClusterConfig:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    gcsFaultToleranceOptions:
      redisAddress: goodform-redis:6379
      redisPassword:
        valueFrom:
          secretKeyRef: {name: goodform, key: redis-password}
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 300
      securityContext: &unprivileged
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}

    headGroupSpec:
      rayStartParams: {num-cpus: "0", num-gpus: "0"}
      template:
        metadata: &metadata
          labels: {app.kubernetes.io/part-of: goodform}
        spec:
          # Service links would arrive as GOODFORM_* variables, which are settings.
          enableServiceLinks: false
          securityContext: &not-root
            runAsNonRoot: true
            runAsUser: 10001
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: ray
              # The GPU image here too: the head plans engines for the build of vLLM that it has.
              image: goodform
              securityContext: *unprivileged
              env: &env
                - name: GOODFORM_API_KEYS
                  valueFrom:
                    secretKeyRef: {name: goodform, key: api-keys}
                - name: GOODFORM_DATABASE
                  valueFrom:
                    secretKeyRef: {name: goodform, key: database, optional: true}
                - name: GOODFORM_REVIEWERS
                  valueFrom:
                    secretKeyRef: {name: goodform, key: reviewers, optional: true}
                - name: HF_TOKEN
                  valueFrom:
                    secretKeyRef: {name: goodform, key: hf-token, optional: true}
              envFrom: &env-from
                - secretRef: {name: goodform-otel, optional: true}
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
              startupProbe: &startup
                httpGet: &node-health {path: /api/healthz, port: 52365}
                timeoutSeconds: 5
                failureThreshold: 30
              livenessProbe: &liveness
                httpGet: *node-health
                timeoutSeconds: 5
                # Ten minutes, which is how long a worker waits for a new head.
                failureThreshold: 60
              readinessProbe:
                httpGet: *node-health
                timeoutSeconds: 5
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {memory: 8Gi}
              volumeMounts: &mounts
                - {name: contracts, mountPath: /etc/goodform/contracts, readOnly: true}
                - {name: cache, mountPath: /home/goodform/.cache}
                - {name: ray-logs, mountPath: /tmp/ray}
          volumes: &volumes
            - {name: contracts, configMap: {name: goodform-contracts}}
            - {name: cache, emptyDir: {}}
            - {name: ray-logs, emptyDir: {}}

    workerGroupSpecs:
      - groupName: gateway
        replicas: 2
        minReplicas: 2
        # A redeploy starts a new gateway beside an old one.
        maxReplicas: 4
        rayStartParams: {num-cpus: "0", num-gpus: "0", resources: '"{\"gateway\": 1}"'}
        template:
          metadata: *metadata
          spec:
            automountServiceAccountToken: false
            enableServiceLinks: false
            securityContext: *not-root
            topologySpreadConstraints:
              - maxSkew: 1
                topologyKey: kubernetes.io/hostname
                whenUnsatisfiable: ScheduleAnyway
                labelSelector:
                  matchLabels: {app.kubernetes.io/part-of: goodform, ray.io/group: gateway}
            containers:
              - name: ray
                image: goodform
                securityContext: *unprivileged
                env: *env
                envFrom: *env-from
                ports: &serve-port
                  - {name: serve, containerPort: 8000}
                startupProbe: *startup
                livenessProbe: *liveness
                # Serve's proxy, not /health: one model that is down must not cut off the others.
                readinessProbe: &proxy-ready
                  httpGet: {path: /-/healthz, port: 8000}
                  periodSeconds: 5
                  timeoutSeconds: 5
                  failureThreshold: 1
                resources:
                  requests: {cpu: "2", memory: 6Gi}
                  limits: {memory: 6Gi}
                volumeMounts: *mounts
            volumes: *volumes

      - groupName: gpu
        replicas: 2
        minReplicas: 0
        # One more than max_replicas, for a redeploy.
        maxReplicas: 9
        rayStartParams: {num-cpus: "4"}
        template:
          metadata: *metadata
          spec:
            automountServiceAccountToken: false
            enableServiceLinks: false
            securityContext: *not-root
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray
                image: goodform
                securityContext: *unprivileged
                env: *env
                envFrom: *env-from
                ports: *serve-port
                startupProbe: *startup
                livenessProbe: *liveness
                readinessProbe: *proxy-ready
                resources:
                  requests: {cpu: "4", memory: 24Gi, ephemeral-storage: 30Gi, nvidia.com/gpu: "1"}
                  limits: {memory: 24Gi, nvidia.com/gpu: "1"}
                volumeMounts: *mounts
            volumes: *volumes
