apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: goodform-gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/part-of: goodform, ray.io/group: gateway}
