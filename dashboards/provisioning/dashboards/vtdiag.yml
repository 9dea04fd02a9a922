# Copy to /etc/grafana/provisioning/dashboards, and the JSON files to the path below.
apiVersion: 1
providers:
  - name: vtdiag
    folder: vtdiag
    type: file
    options:
      path: /var/lib/grafana/dashboards/vtdiag
