apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: goodform-extract
spec:
  entrypoint: >-
    goodform extract s3://YOUR-BUCKET/inbox
    --contract /etc/goodform/contracts/contract.yaml
    --output s3://YOUR-BUCKET/runs/first
  runtimeEnvYAML: |
    env_vars:
      GOODFORM_MODEL: Qwen/Qwen3-4B-Instruct-2507
      GOODFORM_ENGINE__REPLICAS: "8"
  # If the head is lost, a new cluster runs the same command, which resumes from the run folder.
  backoffLimit: 3
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300

  submitterPodTemplate:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: &not-root
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: submitter
          image: goodform
          securityContext: &unprivileged
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1Gi}

  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 120
      securityContext: *unprivileged

    headGroupSpec:
      rayStartParams: {num-cpus: "0", num-gpus: "0"}
      template:
        spec:
          serviceAccountName: goodform-job
          # Service links would arrive as GOODFORM_* variables, which are settings.
          enableServiceLinks: false
          securityContext: *not-root
          containers:
            - name: ray
              # The GPU image here too: the head plans engines for the build of vLLM that it has.
              image: goodform
              securityContext: *unprivileged
              env: &env
                - name: HF_TOKEN
                  valueFrom:
                    secretKeyRef: {name: goodform, key: hf-token, optional: true}
              envFrom: &env-from
                - secretRef: {name: goodform-s3, optional: true}
                - secretRef: {name: goodform-otel, optional: true}
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
              startupProbe: &startup
                httpGet: &node-health {path: /api/healthz, port: 52365}
                timeoutSeconds: 5
                failureThreshold: 30
              livenessProbe: &liveness
                httpGet: *node-health
                timeoutSeconds: 5
                failureThreshold: 30
              readinessProbe: &readiness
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
      - groupName: gpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 8
        rayStartParams: {num-cpus: "4"}
        template:
          spec:
            serviceAccountName: goodform-job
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
                startupProbe: *startup
                livenessProbe: *liveness
                readinessProbe: *readiness
                resources:
                  requests: {cpu: "4", memory: 24Gi, ephemeral-storage: 30Gi, nvidia.com/gpu: "1"}
                  limits: {memory: 24Gi, nvidia.com/gpu: "1"}
                volumeMounts: *mounts
            volumes: *volumes
