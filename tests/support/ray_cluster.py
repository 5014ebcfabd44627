"""A cluster from `ray start`, as an operator has one, kept on this machine."""

import json
import secrets
import tempfile

import httpx

from tests.support.commands import free_port


class RayCluster:
    def __init__(self, machine, cpus, **variables):
        self.machine = machine
        # Without this file, Ray asks the cloud metadata services who it is.
        (machine.home / "ray_bootstrap_config.yaml").write_text("{}")
        port, dashboard = free_port(), free_port()
        self.dashboard = f"http://127.0.0.1:{dashboard}"
        machine.environment |= variables | {
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "disabled",
            "RAY_DATA_USAGE_DISABLED": "1",
            "RAY_DASHBOARD_ADDRESS": self.dashboard,
            "VLLM_HOST_IP": "127.0.0.1",
            "GLOO_SOCKET_IFNAME": "lo",
        }
        # A socket's path must be short.
        self._temporary = machine.enter(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        head = self.ray(
            *("start", "--head", "--block", "--disable-usage-stats", f"--num-cpus={cpus}"),
            *(f"--port={port}", f"--dashboard-port={dashboard}", f"--temp-dir={self._temporary}"),
            *(f"--object-store-memory={200 << 20}", f"--dashboard-agent-listen-port={free_port()}"),
            *(
                f"--ray-client-server-port={free_port()}",
                "--min-worker-port=0",
                "--max-worker-port=0",
            ),
        )
        head.until(lambda: "Ray runtime started" in head.stdout)
        machine.environment["RAY_ADDRESS"] = f"127.0.0.1:{port}"

    def add_node(self, cpus):
        node = self.machine.start(cpus, f"{self._temporary}/2", module="tests.support.ray_node")
        node.until(lambda: "started" in node.stdout)
        return node

    def ray(self, *arguments):
        return self.machine.start(*arguments, module="ray.scripts.scripts")

    def serve(self, *arguments):
        self.machine.write("serve_command.py", "from ray.serve.scripts import cli; cli()")
        return self.machine.start(*arguments, module="serve_command")

    def replicas(self, deployment):
        """Those that are running, as Serve describes them."""
        token = self.machine.environment["RAY_AUTH_TOKEN"]
        reply = httpx.get(
            f"{self.dashboard}/api/serve/applications/",
            headers={"Authorization": f"Bearer {token}"},
            timeout=60,
        )
        deployments = reply.json()["applications"].get("goodform", {}).get("deployments", {})
        replicas = deployments.get(deployment, {}).get("replicas", [])
        return [replica for replica in replicas if replica["state"] == "RUNNING"]

    def cache_stats(self):
        program = (
            "import json, ray; ray.init(log_to_driver=False);"
            "from goodform.grammar.cache.cluster import ACTOR_NAME, NAMESPACE;"
            "actor = ray.get_actor(ACTOR_NAME, namespace=NAMESPACE);"
            "print(json.dumps(ray.get(actor.stats.remote())))"
        )
        self.machine.write("cache_stats.py", program)
        return json.loads(self.machine.run(module="cache_stats").stdout.splitlines()[-1])
