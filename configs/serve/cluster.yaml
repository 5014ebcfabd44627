# serve deploy configs/serve/cluster.yaml
# Start the head node with GOODFORM_API_KEYS set. Without keys, other machines get a 403.
proxy_location: EveryNode
http_options: {host: 0.0.0.0, port: 8000}
applications:
  - name: goodform
    import_path: goodform.deployments.app:build
    args:
      models:
        small:
          model: Qwen/Qwen3-4B-Instruct-2507
          engine:
            autoscaling: {min_replicas: 1, max_replicas: 8}
        large:
          model: Qwen/Qwen3-32B
          engine:
            autoscaling: {min_replicas: 0, max_replicas: 4}
            # Each replica takes two GPUs of one node.
            vllm: {tensor_parallel_size: 2}
    deployments:
      - {name: gateway, num_replicas: 2}
