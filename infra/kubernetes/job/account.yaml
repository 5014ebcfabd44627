apiVersion: v1
kind: ServiceAccount
metadata:
  name: goodform-job
  annotations:
    # A role with infra/s3-policy.json. Outside EKS, use the Secret goodform-s3 instead.
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/goodform-job
