"""The part of KubeRay's ray.io/v1 API that our manifests use, from its types and API reference.

No package ships the CRDs. This is stricter than they are, so a new field must be looked up first.
"""

TEXT, SWITCH = {"type": "string"}, {"type": "boolean"}
COUNT = {"type": "integer", "minimum": 0, "maximum": 2**31 - 1}
LABELS = {"type": "object", "additionalProperties": TEXT}
# Kubernetes' own schemas check these.
OF_KUBERNETES = {"type": "object"}


def closed(*required, **properties):
    shape = {"type": "object", "additionalProperties": False}
    return shape | {"properties": properties, "required": list(required)}


# The second autoscaler takes a pod that restarts for a new node, so the operator refuses those.
POD = closed(
    "spec",
    metadata=closed(labels=LABELS, annotations=LABELS),
    spec={"required": ["containers"], "properties": {"restartPolicy": {"const": "Never"}}},
)
WORKERS = closed(
    *("groupName", "minReplicas", "maxReplicas", "template"),
    groupName=TEXT,
    replicas=COUNT,
    minReplicas=COUNT,
    maxReplicas=COUNT,
    rayStartParams=LABELS,
    template=POD,
)
CLUSTER = closed(
    "headGroupSpec",
    rayVersion=TEXT,
    authOptions=closed(mode={"enum": ["disabled", "token"]}),
    gcsFaultToleranceOptions=closed(
        redisAddress=TEXT, redisPassword=closed(valueFrom=OF_KUBERNETES)
    ),
    enableInTreeAutoscaling=SWITCH,
    autoscalerOptions=closed(
        version={"enum": ["v1", "v2"]}, idleTimeoutSeconds=COUNT, securityContext=OF_KUBERNETES
    ),
    headGroupSpec=closed("template", rayStartParams=LABELS, template=POD),
    workerGroupSpecs={"type": "array", "items": WORKERS},
) | {"dependentRequired": {"authOptions": ["rayVersion"]}}
SPECS = {
    "RayService": closed(
        "rayClusterConfig",
        excludeHeadPodFromServeSvc=SWITCH,
        serveConfigV2=TEXT,
        rayClusterConfig=CLUSTER,
    ),
    "RayJob": closed(
        "rayClusterSpec",
        entrypoint=TEXT,
        runtimeEnvYAML=TEXT,
        backoffLimit=COUNT,
        # The operator refuses a time to live without it.
        shutdownAfterJobFinishes={"const": True},
        ttlSecondsAfterFinished=COUNT,
        submitterPodTemplate=POD,
        rayClusterSpec=CLUSTER,
    )
    | {"dependentRequired": {"ttlSecondsAfterFinished": ["shutdownAfterJobFinishes"]}},
}


def schema_of(kind):
    return closed(
        *("apiVersion", "kind", "metadata", "spec"),
        apiVersion={"const": "ray.io/v1"},
        kind={"const": kind},
        metadata={"properties": {"name": {"pattern": "^[a-z]([-a-z0-9]*[a-z0-9])?$"}}},
        spec=SPECS[kind],
    )
