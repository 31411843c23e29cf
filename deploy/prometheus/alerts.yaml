groups:
  - name: hasrun
    rules:
      - alert: HasrunDown
        expr: up{job="hasrun"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The daemon is not answering, so steps run without the cache.

      - alert: HasrunRefusesWrites
        expr: increase(hasrun_refused_writes_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Results are refused for want of room. Free the disk, unpin results or raise a limit.

      - alert: HasrunDiskLow
        expr: hasrun_disk_free_bytes < 256 * 1024 * 1024
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Eviction can't keep room free on the disk. Look for what else fills it.

      - alert: HasrunOverLimit
        expr: sum without (part) (hasrun_store_bytes) > 1.1 * (hasrun_store_limit_bytes > 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The store stays above max_size. Unpin results or raise it.

      - alert: HasrunDamage
        expr: increase(hasrun_damaged_blobs_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Blobs were found damaged. Check the disk, and run hasrun admin check.

      - alert: HasrunIndexErrors
        expr: increase(hasrun_rocksdb_background_errors[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: RocksDB failed to write. Read the daemon's log, and check the disk.

      - alert: HasrunIndexStalled
        expr: hasrun_rocksdb_is_write_stopped == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: RocksDB has stopped taking writes. The disk is too slow, or full.

      - alert: HasrunCallsFail
        expr: >-
          sum without (method, code) (rate(hasrun_calls_total{code=~"INTERNAL|UNKNOWN|UNAVAILABLE"}[5m]))
          > 0.01 * sum without (method, code) (rate(hasrun_calls_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of calls meet a fault or an overload. Read the daemon's log.

      - alert: HasrunTokensRejected
        expr: sum without (method, code) (rate(hasrun_calls_total{code="UNAUTHENTICATED"}[15m])) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Someone keeps calling with an expired or revoked token, and runs without the cache.

      - alert: HasrunLookupsSlow
        expr: histogram_quantile(0.99, rate(hasrun_call_duration_seconds_bucket{method="Lookup"}[5m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One lookup in a hundred takes over 250 ms.

      - alert: HasrunCertificateExpires
        expr: hasrun_certificate_expiry_time_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: The certificate expires within two weeks. Renew it.

      - alert: HasrunBucketUnusable
        expr: hasrun_bucket_usable == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The bucket is out of reach, or isn't this store's. Read the daemon's log.

      - alert: HasrunDatabaseAway
        expr: hasrun_postgres_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The daemon can't reach PostgreSQL, so it serves nothing. Read its log.
