# For `promtool test rules`. Each alert fires for the instance "bad", and not for "good".
rule_files:
  - ../../deploy/prometheus/alerts.yaml

tests:
  - interval: 1m
    input_series:
      - series: up{job="hasrun",instance="bad"}
        values: 0x60
      - series: up{job="hasrun",instance="good"}
        values: 1x60
    alert_rule_test:
      - alertname: HasrunDown
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hasrun, instance: bad, severity: critical}
            exp_annotations:
              summary: The daemon is not answering, so steps run without the cache.

  - interval: 1m
    input_series:
      - series: hasrun_refused_writes_total{job="hasrun",instance="bad"}
        values: 0+1x60
      - series: hasrun_refused_writes_total{job="hasrun",instance="good"}
        values: 5x60
    alert_rule_test:
      - alertname: HasrunRefusesWrites
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hasrun, instance: bad, severity: warning}
            exp_annotations:
              summary: Results are refused for want of room. Free the disk, unpin results or raise a limit.

  - interval: 1m
    input_series:
      - series: hasrun_disk_free_bytes{job="hasrun",instance="bad"}
        values: 1000000x60
      - series: hasrun_disk_free_bytes{job="hasrun",instance="good"}
        values: 1073741824x60
    alert_rule_test:
      - alertname: HasrunDiskLow
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hasrun, instance: bad, severity: warning}
            exp_annotations:
              summary: Eviction can't keep room free on the disk. Look for what else fills it.

  - interval: 1m
    input_series:
      - series: hasrun_store_bytes{job="hasrun",instance="bad",part="blobs"}
        values: 1100x60
      - series: hasrun_store_bytes{job="hasrun",instance="good",part="blobs"}
        values: 5000x60
      - series: hasrun_store_bytes{job="hasrun",instance="bad",part="index"}
        values: 100x60
      - series: hasrun_store_bytes{job="hasrun",instance="good",part="index"}
        values: 100x60
      - series: hasrun_store_limit_bytes{job="hasrun",instance="bad"}
        values: 1000x60
      - series: hasrun_store_limit_bytes{job="hasrun",instance="good"}
        values: 0x60
    alert_rule_test:
      - alertname: HasrunOverLimit
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hasrun, instance: bad, severity: warning}
            exp_annotations:
              summary: The store stays above max_size. Unpin results or raise it.

  - interval: 1m
    input_series:
      - series: hasrun_damaged_blobs_total{job="hasrun",instance="bad"}
        values: 0x20 1x40
      - series: hasrun_damaged_blobs_total{job="hasrun",instance="good"}
        values: 3x60
    alert_rule_test:
      - alertname: HasrunDamage
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hasrun, instance: bad, severity: warning}
            exp_annotations:
              summary: Blobs were found damaged. Check the disk, and run hasrun admin check.

  - interval: 1m
    input_series:
      - series: hasrun_rocksdb_background_errors{job="hasrun",instance="bad"}
        values: 0x35 1x25
      - series: hasrun_rocksdb_background_errors{job="hasrun",instance="good"}
        values: 1x60
    alert_rule_test:
      - alertname: HasrunIndexErrors
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hasrun, instance: bad, severity: critical}
            exp_annotations:
              summary: RocksDB failed to write. Read the daemon's log, and check the disk.

  - interval: 1m
    input_series:
      - series: hasrun_rocksdb_is_write_stopped{job="hasrun",instance="bad"}
        values: 1x60
      - series: hasrun_rocksdb_is_write_stopped{job="hasrun",instance="good"}
        values: 0x38 1x2 0x20
    alert_rule_test:
      - alertname: HasrunIndexStalled
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hasrun, instance: bad, severity: critical}
            exp_annotations:
              summary: RocksDB has stopped taking writes. The disk is too slow, or full.

  - interval: 1m
    input_series:
      - series: hasrun_calls_total{job="hasrun",instance="bad",method="Lookup",code="OK"}
        values: 0+1000x60
      - series: hasrun_calls_total{job="hasrun",instance="good",method="Lookup",code="OK"}
        values: 0+1000x60
      - series: hasrun_calls_total{job="hasrun",instance="bad",method="Publish",code="INTERNAL"}
        values: 0+50x60
      - series: hasrun_calls_total{job="hasrun",instance="good",method="Publish",code="INTERNAL"}
        values: 0+1x60
    alert_rule_test:
      - alertname: HasrunCallsFail
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hasrun, instance: bad, severity: warning}
            exp_annotations:
              summary: Over 1% of calls meet a fault or an overload. Read the daemon's log.

  - interval: 1m
    input_series:
      - series: hasrun_calls_total{job="hasrun",instance="bad",method="Lookup",code="UNAUTHENTICATED"}
        values: 0+2x60
      - series: hasrun_calls_total{job="hasrun",instance="good",method="Lookup",code="UNAUTHENTICATED"}
        values: 0x30 1x30
    alert_rule_test:
      - alertname: HasrunTokensRejected
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hasrun, instance: bad, severity: info}
            exp_annotations:
              summary: Someone keeps calling with an expired or revoked token, and runs without the cache.

  - interval: 1m
    input_series:
      - series: hasrun_call_duration_seconds_bucket{job="hasrun",instance="bad",method="Lookup",le="0.25"}
        values: 0+90x60
      - series: hasrun_call_duration_seconds_bucket{job="hasrun",instance="good",method="Lookup",le="0.25"}
        values: 0+100x60
      - series: hasrun_call_duration_seconds_bucket{job="hasrun",instance="bad",method="Lookup",le="1"}
        values: 0+100x60
      - series: hasrun_call_duration_seconds_bucket{job="hasrun",instance="good",method="Lookup",le="1"}
        values: 0+100x60
      - series: hasrun_call_duration_seconds_bucket{job="hasrun",instance="bad",method="Lookup",le="+Inf"}
        values: 0+100x60
      - series: hasrun_call_duration_seconds_bucket{job="hasrun",instance="good",method="Lookup",le="+Inf"}
        values: 0+100x60
    alert_rule_test:
      - alertname: HasrunLookupsSlow
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hasrun, instance: bad, severity: warning, method: Lookup}
            exp_annotations:
              summary: One lookup in a hundred takes over 250 ms.

  - interval: 1m
    input_series:
      - series: hasrun_certificate_expiry_time_seconds{job="hasrun",instance="bad"}
        values: 86400x60
      - series: hasrun_certificate_expiry_time_seconds{job="hasrun",instance="good"}
        values: 8640000x60
    alert_rule_test:
      - alertname: HasrunCertificateExpires
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hasrun, instance: bad, severity: warning}
            exp_annotations:
              summary: The certificate expires within two weeks. Renew it.

  - interval: 1m
    input_series:
      - series: hasrun_bucket_usable{job="hasrun",instance="bad"}
        values: 0x60
      - series: hasrun_bucket_usable{job="hasrun",instance="good"}
        values: 1x60
    alert_rule_test:
      - alertname: HasrunBucketUnusable
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hasrun, instance: bad, severity: critical}
            exp_annotations:
              summary: The bucket is out of reach, or isn't this store's. Read the daemon's log.

  - interval: 1m
    input_series:
      - series: hasrun_postgres_up{job="hasrun",instance="bad"}
        values: 0x60
      - series: hasrun_postgres_up{job="hasrun",instance="good"}
        values: 1x60
    alert_rule_test:
      - alertname: HasrunDatabaseAway
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: hasrun, instance: bad, severity: critical}
            exp_annotations:
              summary: The daemon can't reach PostgreSQL, so it serves nothing. Read its log.
