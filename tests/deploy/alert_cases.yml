# For `promtool test rules`. Each check lists all the alerts that fire at that time.
rule_files: [../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a worker is ready, then waits for a dead model, then recovers
    interval: 1m
    input_series:
      - { series: 'up{job="jurystream-worker", instance="a"}', values: 1x90 }
      - { series: 'jurystream_ready{job="jurystream-worker", instance="a"}', values: 1x9 0x9 1x20 }
      - { series: 'jurystream_model_up{job="jurystream-worker", instance="a", triton_model="m"}', values: 1x9 0x9 1x20 }
      - { series: 'jurystream_model_up{job="jurystream-worker", instance="a", triton_model="n"}', values: 1x40 }
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: []
      - { expr: *firing, eval_time: 14m, exp_samples: [] }
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="JurystreamNoWorkerReady"}', value: 1 }
          - { labels: '{alertname="JurystreamModelAway"}', value: 1 }
      - { expr: *firing, eval_time: 20m, exp_samples: [] }

  - name: the only worker cannot be scraped
    interval: 1m
    input_series:
      - { series: 'up{job="jurystream-worker", instance="a"}', values: 0x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 4m, exp_samples: [] }
      - { expr: *firing, eval_time: 5m, exp_samples: [{ labels: '{alertname="JurystreamNoWorkerReady"}', value: 1 }] }

  - name: no worker exists
    interval: 1m
    input_series:
      - { series: 'up{job="other"}', values: 1x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m, exp_samples: [{ labels: '{alertname="JurystreamNoWorkerReady"}', value: 1 }] }

  - name: a ready worker in one namespace does not vouch for another
    interval: 1m
    input_series:
      - { series: 'up{namespace="live", job="jurystream-worker", instance="a"}', values: 0x20 }
      - { series: 'up{namespace="shadow", job="jurystream-worker", instance="b"}', values: 1x20 }
      - { series: 'jurystream_ready{namespace="shadow", job="jurystream-worker", instance="b"}', values: 1x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 5m, exp_samples: [{ labels: '{alertname="JurystreamNoWorkerReady"}', value: 1 }] }

  - name: one worker of two is not ready
    interval: 1m
    input_series:
      - &up { series: 'up{job="jurystream-worker", instance="a"}', values: 1x400 }
      - &ready { series: 'jurystream_ready{job="jurystream-worker", instance="a"}', values: 1x400 }
      - { series: 'up{job="jurystream-worker", instance="b"}', values: 1x40 }
      - { series: 'jurystream_ready{job="jurystream-worker", instance="b"}', values: 0x40 }
    promql_expr_test:
      - { expr: *firing, eval_time: 29m, exp_samples: [] }
      - { expr: *firing, eval_time: 30m, exp_samples: [{ labels: '{alertname="JurystreamReplicaAway"}', value: 1 }] }

  - name: a Triton does not come up
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'up{job="jurystream-triton"}', values: 0x40 }
    promql_expr_test:
      - { expr: *firing, eval_time: 29m, exp_samples: [] }
      - { expr: *firing, eval_time: 30m, exp_samples: [{ labels: '{alertname="JurystreamReplicaAway"}', value: 1 }] }

  - name: the API turns not ready
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'up{job="jurystream-api", instance="c"}', values: 1x20 }
      - { series: 'jurystream_ready{job="jurystream-api", instance="c"}', values: 1x4 0x10 }
    promql_expr_test:
      - { expr: *firing, eval_time: 6m, exp_samples: [] }
      - { expr: *firing, eval_time: 7m, exp_samples: [{ labels: '{alertname="JurystreamApiAway"}', value: 1 }] }

  - name: a worker restarts three times
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'process_start_time_seconds{job="jurystream-worker", instance="a"}', values: 1x4 2x4 3x4 4x60 }
    promql_expr_test:
      - { expr: *firing, eval_time: 14m, exp_samples: [] }
      - { expr: *firing, eval_time: 15m, exp_samples: [{ labels: '{alertname="JurystreamRestarting"}', value: 1 }] }
      - { expr: *firing, eval_time: 50m, exp_samples: [] }

  - name: posts expire under a running worker
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'jurystream_expired_records_total{source="forum"}', values: 0x69 40x90 }
    promql_expr_test:
      - { expr: *firing, eval_time: 69m, exp_samples: [] }
      - { expr: *firing, eval_time: 70m, exp_samples: [{ labels: '{alertname="JurystreamPostsExpired"}', value: 1 }] }
      - { expr: *firing, eval_time: 135m, exp_samples: [] }

  - name: posts have expired before a new worker's first scrape
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'jurystream_expired_records_total{source="forum"}', values: _x10 40x90 }
    promql_expr_test:
      - { expr: *firing, eval_time: 10m, exp_samples: [{ labels: '{alertname="JurystreamPostsExpired"}', value: 1 }] }
      - { expr: *firing, eval_time: 75m, exp_samples: [] }

  - name: no post comes, and then a backlog stands still
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'jurystream_lag_records{instance="a", topic="t", partition="0"}', values: 0x19 7x30 }
      - { series: 'jurystream_records_total{source="forum"}', values: 5x50 }
    promql_expr_test:
      - { expr: *firing, eval_time: 29m, exp_samples: [] }
      - { expr: *firing, eval_time: 30m, exp_samples: [{ labels: '{alertname="JurystreamBacklogStuck"}', value: 1 }] }

  - name: a backlog grows, and then shrinks
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'jurystream_records_total{source="forum"}', values: 0+600x200 }
      - { series: 'jurystream_lag_records{instance="a", topic="t", partition="0"}', values: 0+1000x39 38000-1000x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 25m, exp_samples: [] }
      - { expr: *firing, eval_time: 26m, exp_samples: [{ labels: '{alertname="JurystreamBacklogGrowing"}', value: 1 }] }
      - { expr: *firing, eval_time: 46m, exp_samples: [] }

  - name: a partition that two workers report counts once
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'jurystream_records_total{source="forum"}', values: 0+600x200 }
      - { series: 'jurystream_lag_records{instance="a", topic="t", partition="0"}', values: 6000+10x40 }
      - { series: 'jurystream_lag_records{instance="b", topic="t", partition="0"}', values: 6000+10x40 }
    promql_expr_test:
      - { expr: *firing, eval_time: 40m, exp_samples: [] }

  - name: verdicts are prompt, and then one in ten is late
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'jurystream_latency_seconds_bucket{le="60.0"}', values: 0+99x30 3060+90x40 }
      - { series: 'jurystream_latency_seconds_bucket{le="300.0"}', values: 0+100x80 }
      - { series: 'jurystream_latency_seconds_bucket{le="+Inf"}', values: 0+100x80 }
    promql_expr_test:
      - { expr: *firing, eval_time: 30m, exp_samples: [] }
      - { expr: *firing, eval_time: 55m, exp_samples: [{ labels: '{alertname="JurystreamVerdictsLate"}', value: 1 }] }

  - name: one dead letter on a quiet topic
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'jurystream_records_total{source="forum"}', values: 0+1x60 }
      - { series: 'jurystream_dead_letters_total{source="forum"}', values: 0x9 1x50 }
    promql_expr_test:
      - { expr: *firing, eval_time: 24m, exp_samples: [] }
      - { expr: *firing, eval_time: 30m, exp_samples: [] }

  - name: a producer breaks
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'jurystream_records_total{source="forum"}', values: 0+600x200 }
      - { series: 'jurystream_dead_letters_total{source="forum"}', values: 0+1x30 90+60x40 }
    promql_expr_test:
      - { expr: *firing, eval_time: 30m, exp_samples: [] }
      - { expr: *firing, eval_time: 55m, exp_samples: [{ labels: '{alertname="JurystreamDeadLetters"}', value: 1 }] }

  - name: Coral starts to give up, beside busy probes
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'jurystream_http_requests_total{path="/coral", status="204"}', values: 0+90x50 }
      - { series: 'jurystream_http_requests_total{path="/coral", status="499"}', values: 0+1x20 30+10x30 }
      - { series: 'jurystream_http_requests_total{path="/live", status="200"}', values: 0+1000x50 }
      - { series: 'jurystream_http_requests_total{path="/ready", status="503"}', values: 0+50x50 }
    promql_expr_test:
      - { expr: *firing, eval_time: 20m, exp_samples: [] }
      - { expr: *firing, eval_time: 40m, exp_samples: [{ labels: '{alertname="JurystreamApiFailing"}', value: 1 }] }

  - name: Coral's secret changes
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'jurystream_http_requests_total{path="/coral", status="204"}', values: 0+90x20 1800x30 }
      - { series: 'jurystream_http_requests_total{path="/coral", status="403"}', values: 0+1x20 110+90x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 20m, exp_samples: [] }
      - { expr: *firing, eval_time: 40m, exp_samples: [{ labels: '{alertname="JurystreamCoralRefused"}', value: 1 }] }

  - name: Coral's comments start to miss their deadline
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'jurystream_http_requests_total{path="/coral", status="200"}', values: 0+100x50 }
      - { series: 'jurystream_coral_fallbacks_total{cause="deadline"}', values: 0+1x20 30+10x30 }
    promql_expr_test:
      - { expr: *firing, eval_time: 20m, exp_samples: [] }
      - { expr: *firing, eval_time: 40m, exp_samples: [{ labels: '{alertname="JurystreamCoralFallbacks"}', value: 1 }] }

  - name: answers to Coral slow down
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'jurystream_http_latency_seconds_bucket{path="/coral", le="0.2"}', values: 0+99x30 3060+90x40 }
      - { series: 'jurystream_http_latency_seconds_bucket{path="/coral", le="0.4"}', values: 0+100x80 }
      - { series: 'jurystream_http_latency_seconds_bucket{path="/coral", le="+Inf"}', values: 0+100x80 }
    promql_expr_test:
      - { expr: *firing, eval_time: 30m, exp_samples: [] }
      - { expr: *firing, eval_time: 50m, exp_samples: [{ labels: '{alertname="JurystreamCoralSlow"}', value: 1 }] }

  - name: the mean score triples
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'jurystream_score_count{lang="de"}', values: 0+10x400 }
      - { series: 'jurystream_score_sum{lang="de"}', values: 0+1x299 302+3x100 }
    promql_expr_test:
      - { expr: *firing, eval_time: 299m, exp_samples: [] }
      - { expr: *firing, eval_time: 390m, exp_samples: [{ labels: '{alertname="JurystreamScoresDrifted"}', value: 1 }] }

  - name: the mean score falls to a fifth
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'jurystream_score_count{lang="de"}', values: 0+10x400 }
      - { series: 'jurystream_score_sum{lang="de"}', values: 0+1x299 299.2+0.2x100 }
    promql_expr_test:
      - { expr: *firing, eval_time: 390m, exp_samples: [{ labels: '{alertname="JurystreamScoresDrifted"}', value: 1 }] }

  - name: it triples among too few posts to tell
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'jurystream_score_count{lang="de"}', values: 0+1x400 }
      - { series: 'jurystream_score_sum{lang="de"}', values: 0+0.1x299 30.2+0.3x100 }
    promql_expr_test:
      - { expr: *firing, eval_time: 390m, exp_samples: [] }

  - name: a new language takes over a topic
    interval: 1m
    input_series:
      - *up
      - *ready
      - { series: 'jurystream_verdicts_total{source="forum", status="scored"}', values: 0+10x200 }
      - { series: 'jurystream_verdicts_total{source="forum", status="unsupported_language"}', values: 0+1x99 109+10x100 }
    promql_expr_test:
      - { expr: *firing, eval_time: 99m, exp_samples: [] }
      - { expr: *firing, eval_time: 160m, exp_samples: [{ labels: '{alertname="JurystreamPostsUnscored"}', value: 1 }] }

  - name: the referee answers, but for long posts, and then is away
    interval: 1m
    input_series:
      - { series: 'up{job="jurystream-worker", instance="a"}', values: 1x90 }
      - { series: 'jurystream_referee_posts_total{outcome="answered"}', values: 0+10x40 400x50 }
      - { series: 'jurystream_referee_posts_total{outcome="too_long"}', values: 0+5x90 }
      - { series: 'jurystream_referee_posts_total{outcome="away"}', values: 0x40 10+10x49 }
      - { series: 'jurystream_ready{job="jurystream-worker", instance="a"}', values: 1x90 }
    promql_expr_test:
      - { expr: *firing, eval_time: 55m, exp_samples: [] }
      - { expr: *firing, eval_time: 70m, exp_samples: [{ labels: '{alertname="JurystreamRefereeFailing"}', value: 1 }] }
