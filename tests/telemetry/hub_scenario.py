"""Two gateways and their replicas, with no engine, on a real cluster whose parts are killed."""

import os
import subprocess
import sys

from goodform import cluster, telemetry
from goodform.settings import Settings
from tests.support.commands import eventually
from tests.support.monitoring import samples

RETRIES = "structured_output_retry_total"


def main(run, gold):
    import ray

    from goodform.telemetry import metrics_hub

    @ray.remote(num_cpus=0)
    class Process:
        def __init__(self, role):
            self._reporter = metrics_hub.report(Settings(), role, "small")

        def retry(self, count):
            for _ in range(count):
                telemetry.retried()

        def scrape(self):
            return self._reporter.scrape()

    def shown(name):
        return [sum(samples(ray.get(gateway.scrape.remote()), name)) for gateway in gateways]

    gateways = [Process.remote("gateway") for _ in range(2)]
    first, second = (Process.remote("replica") for _ in range(2))
    ray.get([first.retry.remote(2), second.retry.remote(3)])
    eventually(lambda: shown(RETRIES) == [5, 5])

    ray.kill(first)
    ray.kill(metrics_hub.hub_actor(), no_restart=False)
    assert shown(RETRIES) == [5, 5]
    gateways[0] = Process.remote("gateway")
    second.retry.remote(1)
    eventually(lambda: shown(RETRIES) == [6, 6])

    command = [sys.executable, "-m", "goodform", "evaluate", run, "--gold", gold]
    address = ray.get_runtime_context().gcs_address
    subprocess.run(command, env=os.environ | {"RAY_ADDRESS": address}, check=True)
    assert shown("structured_output_task_accuracy") == [3 / 8, 3 / 8]


if __name__ == "__main__":
    with cluster.connect(0):
        main(*sys.argv[1:])
