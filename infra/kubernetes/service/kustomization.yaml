apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: goodform
resources: [rayservice.yaml, redis.yaml, disruption-budget.yaml]
images:
  - {name: goodform, newName: registry.example.com/goodform, newTag: 0.1.0-gpu}
