"""The options of the Ray actors that a whole cluster shares."""

DETACHED_ON_THE_HEAD = {
    "lifetime": "detached",
    "num_cpus": 0,
    # On a worker node, the actor would keep the autoscaler from ever removing it.
    "resources": {"node:__internal_head__": 0.001},
    "max_restarts": -1,
}
