# serve run configs/serve/one-gpu.yaml
http_options: {host: 127.0.0.1, port: 8000}
applications:
  - name: goodform
    import_path: goodform.deployments.app:build
    args:
      model: Qwen/Qwen3-4B-Instruct-2507
      engine:
        vllm: {max_model_len: 32768}
