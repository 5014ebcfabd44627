# Give it after compose.yaml. The machine needs NVIDIA's container toolkit.
services:
  goodform:
    build: {target: gpu}
    image: goodform:gpu
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
