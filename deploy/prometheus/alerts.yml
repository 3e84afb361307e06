# The jobs must be named jurystream-worker, jurystream-api and jurystream-triton.
# Each namespace counts as an installation. Without that label, all targets count as one.
groups:
  - name: jurystream-health
    rules:
      - alert: JurystreamNoWorkerReady
        expr: |
          max by (namespace) (jurystream_ready{job="jurystream-worker"} or 0 * up{job="jurystream-worker"}) == 0
          or absent(up{job="jurystream-worker"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No worker is ready, so posts wait on Kafka. A worker's /ready gives the cause.

      - alert: JurystreamApiAway
        expr: max by (namespace) (jurystream_ready{job="jurystream-api"} or 0 * up{job="jurystream-api"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica of the API is ready. Coral's comments are all flagged, or unchecked if none is up.

      - alert: JurystreamModelAway
        expr: max by (namespace, triton_model) (jurystream_model_up) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The model {{ $labels.triton_model }} does not answer. Read Triton's log.

      - alert: JurystreamReplicaAway
        expr: (jurystream_ready or up{job=~"jurystream-(worker|api|triton)"}) == 0
        for: 30m # a new Triton first downloads and compiles its models
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} is down or not ready."

      - alert: JurystreamRestarting
        expr: changes(process_start_time_seconds{job=~"jurystream-(worker|api)"}[30m]) >= 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} keeps restarting. Its last log line gives the cause."

  - name: jurystream-stream
    rules:
      # Retention is mostly noticed as a worker starts, so the counter's first sample may hold the loss already.
      - alert: JurystreamPostsExpired
        expr: |
          count by (namespace, source) (
            increase(jurystream_expired_records_total[1h]) > 0
            or (jurystream_expired_records_total > 0 unless last_over_time(jurystream_expired_records_total[1d] offset 1h))
          )
        labels: { severity: critical }
        annotations:
          summary: Retention deleted {{ $labels.source }} posts before they were read. A dead letter names the offsets.

      - alert: JurystreamBacklogStuck
        expr: |
          sum by (namespace) (jurystream_lag_records) > 0
          unless sum by (namespace) (rate(jurystream_records_total[5m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Posts are waiting, and none is being answered.

      # During a rebalance, two workers may report one partition.
      - alert: JurystreamBacklogGrowing
        expr: |
          sum by (namespace) (max by (namespace, topic, partition) (jurystream_lag_records)) > 10000
          and sum by (namespace) (max by (namespace, topic, partition) (jurystream_lag_records))
            > sum by (namespace) (max by (namespace, topic, partition) (jurystream_lag_records offset 10m))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Over 10,000 posts are waiting, and more come than are answered. Add Triton replicas.

      - alert: JurystreamVerdictsLate
        expr: histogram_quantile(0.95, sum by (namespace, le) (rate(jurystream_latency_seconds_bucket[5m]))) > 60
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: More than one post in twenty waits over a minute for its verdict.

      - alert: JurystreamDeadLetters
        expr: |
          sum by (namespace, source) (rate(jurystream_dead_letters_total[15m]))
          / sum by (namespace, source) (rate(jurystream_records_total[15m])) > 0.01
        for: 20m # longer than the window, so that one bad record on a quiet topic wakes nobody
        labels: { severity: warning }
        annotations:
          summary: Over 1% of {{ $labels.source }} records are dead letters. `jurystream dead-letters` gives the causes.

  - name: jurystream-api
    rules:
      - alert: JurystreamApiFailing
        expr: |
          sum by (namespace) (rate(jurystream_http_requests_total{path!~"/live|/ready|/metrics|other", status=~"429|499|500|503"}[5m]))
          / sum by (namespace) (rate(jurystream_http_requests_total{path!~"/live|/ready|/metrics|other"}[5m])) > 0.05
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Over 5% of requests fail, find no room, or are given up by their caller.

      - alert: JurystreamCoralRefused
        expr: |
          sum by (namespace) (rate(jurystream_http_requests_total{path="/coral", status=~"400|401|403"}[5m]))
          / sum by (namespace) (rate(jurystream_http_requests_total{path="/coral"}[5m])) > 0.5
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Most of Coral's requests are refused, so it publishes comments unchecked. Check CORAL_SECRETS.

      - alert: JurystreamCoralFallbacks
        expr: |
          sum by (namespace, cause) (rate(jurystream_coral_fallbacks_total[5m]))
          / on (namespace) group_left sum by (namespace) (rate(jurystream_http_requests_total{path="/coral"}[5m])) > 0.02
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 2% of Coral's comments are flagged without a whole verdict. The cause is {{ $labels.cause }}.

      - alert: JurystreamCoralSlow
        expr: |
          histogram_quantile(0.95, sum by (namespace, le) (rate(jurystream_http_latency_seconds_bucket{path="/coral"}[5m]))) > 0.2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than one answer in twenty takes longer than Coral's default timeout of 200 ms.

  - name: jurystream-verdicts
    rules:
      - alert: JurystreamScoresDrifted
        expr: |
          abs(log2(
            (sum by (namespace, lang) (rate(jurystream_score_sum[1h])) / sum by (namespace, lang) (rate(jurystream_score_count[1h])))
            /
            (sum by (namespace, lang) (rate(jurystream_score_sum[1d] offset 3h)) / sum by (namespace, lang) (rate(jurystream_score_count[1d] offset 3h)))
          )) > 1
          and sum by (namespace, lang) (increase(jurystream_score_count[1h])) >= 200
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The mean score in {{ $labels.lang }} has doubled or halved. The traffic or the model has changed.

      - alert: JurystreamRefereeFailing
        expr: |
          sum by (namespace) (rate(jurystream_referee_posts_total{outcome!~"answered|too_long"}[15m]))
          / sum by (namespace) (rate(jurystream_referee_posts_total[15m])) > 0.1
        for: 20m # longer than the window, so that one failed call on a quiet day wakes nobody
        labels: { severity: warning }
        annotations:
          summary: Over 10% of doubtful posts get no answer from the referee, so the encoders' verdicts stand.

      - alert: JurystreamPostsUnscored
        expr: |
          sum by (namespace, source) (rate(jurystream_verdicts_total{status=~"empty|unsupported_language|unread_picture"}[1h]))
          / sum by (namespace, source) (rate(jurystream_verdicts_total[1h])) > 0.2
          and sum by (namespace, source) (increase(jurystream_verdicts_total[1h])) >= 200
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Over 20% of {{ $labels.source }} posts are empty, are in a language that no bundle reads, or have an unread picture.
