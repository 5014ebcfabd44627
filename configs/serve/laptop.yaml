# serve run configs/serve/laptop.yaml
http_options: {host: 127.0.0.1, port: 8000}
applications:
  - name: goodform
    import_path: goodform.deployments.app:build
    args:
      model: HuggingFaceTB/SmolLM2-360M-Instruct
