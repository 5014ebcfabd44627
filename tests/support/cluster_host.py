"""Keeps a Ray cluster up, for tests of commands that join one. Prints what they need to know."""

import json
import os
import time

from goodform import cluster

if __name__ == "__main__":
    with cluster.connect(cpus=os.cpu_count()):
        import ray

        variables = {
            k: v for k, v in os.environ.items() if k.startswith(("RAY_", "VLLM_", "GLOO_"))
        }
        print(json.dumps(variables | {"RAY_ADDRESS": ray.get_runtime_context().gcs_address}))
        while True:
            try:
                actor = ray.get_actor("grammar-cache", namespace="goodform")
                print(json.dumps(ray.get(actor.stats.remote())), flush=True)
            except ValueError:
                print("{}", flush=True)
            time.sleep(0.5)
