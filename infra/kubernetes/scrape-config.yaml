# For the Prometheus operator. A ServiceMonitor would scrape every pod, and count everything twice.
apiVersion: monitoring.coreos.com/v1alpha1
kind: ScrapeConfig
metadata:
  name: goodform
  namespace: goodform
spec:
  scrapeInterval: 15s
  staticConfigs:
    - targets: ["goodform-serve-svc.goodform.svc:8000"]
      labels: {job: goodform}
