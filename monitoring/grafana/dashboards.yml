apiVersion: 1
providers:
  - name: neurosweep
    options:
      path: /etc/neurosweep/dashboards
