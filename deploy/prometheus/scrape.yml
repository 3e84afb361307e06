# For a Prometheus in the cluster that no operator manages. It needs to list and watch pods.
scrape_configs:
  - job_name: jurystream
    scrape_interval: 15s
    kubernetes_sd_configs:
      - role: pod
        namespaces: { names: [jurystream] }
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
        regex: jurystream-(worker|api|triton);(metrics|http)
        action: keep
      - { source_labels: [__meta_kubernetes_pod_phase], regex: Succeeded|Failed, action: drop }
      - { source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name], target_label: job }
      - { source_labels: [__meta_kubernetes_namespace], target_label: namespace }
      - { source_labels: [__meta_kubernetes_pod_name], target_label: pod }
