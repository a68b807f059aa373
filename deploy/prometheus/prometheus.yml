# Merge this into your Prometheus's configuration. The alerts expect the job's name.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: rankd
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:7266"]
    # With TLS and a token:
    # scheme: https
    # tls_config: { ca_file: rankd-ca.pem }
    # authorization: { credentials_file: rankd-token }
