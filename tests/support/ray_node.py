"""Adds a node to the cluster at RAY_ADDRESS, the way that `ray.cluster_utils` does.

`ray start --address` won't run with the switch that keeps Ray on loopback.
"""

import os
import signal
import sys

from ray._private.node import Node
from ray._private.parameter import RayParams

if __name__ == "__main__":
    parameters = RayParams(
        gcs_address=os.environ["RAY_ADDRESS"],
        node_ip_address="127.0.0.1",
        num_cpus=int(sys.argv[1]),
        # Two nodes that share one would each unpack a job's files over the other's.
        temp_dir=sys.argv[2],
        object_store_memory=200 << 20,
        include_log_monitor=False,
        node_manager_port=0,
        dashboard_agent_listen_port=None,
    )
    node = Node(parameters, head=False)
    print("started", flush=True)
    signal.pause()
