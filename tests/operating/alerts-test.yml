# For "promtool test rules". Each alert has a series that raises it and one that must not.
rule_files: [../../cli/metrics/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="dmvx", instance="ended"}', values: 1 0x30}
      - {series: 'up{job="dmvx", instance="restarted"}', values: 1 0 1x29}
      - {series: 'up{job="other", instance="unrelated"}', values: 0x30}
      - {series: 'dmvx_runs{instance="waiting"}', values: 0x30}
      - {series: 'dmvx_runs{instance="briefly"}', values: 1 0 0 1x28}
      - {series: 'dmvx_followers{name="whole"}', values: 2x30}
      - {series: 'dmvx_live_followers{name="whole"}', values: 2x30}
      - {series: 'dmvx_followers{name="half"}', values: 2x30}
      - {series: 'dmvx_live_followers{name="half"}', values: 2 1x29}
      - {series: 'dmvx_followers{name="alone"}', values: 2x30}
      - {series: 'dmvx_live_followers{name="alone"}', values: 2 0x29}
      - {series: 'dmvx_start_time_seconds{name="often", run="a"}', values: _x10 1x2}
      - {series: 'dmvx_start_time_seconds{name="often", run="b"}', values: _x13 2x2}
      - {series: 'dmvx_start_time_seconds{name="often", run="c"}', values: _x16 3x14}
      - {series: 'dmvx_start_time_seconds{name="once", run="d"}', values: 1x14}
      - {series: 'dmvx_start_time_seconds{name="once", run="e"}', values: _x15 2x15}
      - {series: 'dmvx_stalls_total{name="slow"}', values: 0+600x30}
      - {series: 'dmvx_stalls_total{name="quick"}', values: 0+6x30}
      - {series: 'dmvx_daemon_max_runs{instance="full"}', values: 10x30}
      - {series: 'dmvx_daemon_runs{instance="full"}', values: 9x30}
      - {series: 'dmvx_daemon_refusals_total{instance="full"}', values: 0x15 1x14}
      - {series: 'dmvx_daemon_max_runs{instance="roomy"}', values: 10x30}
      - {series: 'dmvx_daemon_runs{instance="roomy"}', values: 8x30}
      - {series: 'dmvx_daemon_refusals_total{instance="roomy"}', values: 5x30}
    promql_expr_test:
      - expr: count by (alertname, instance, name) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {value: 1, labels: '{alertname="DmvxDown", instance="ended"}'}
          - {value: 1, labels: '{alertname="DmvxUnprotected", name="alone"}'}
      - expr: count by (alertname, instance, name) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {value: 1, labels: '{alertname="DmvxDown", instance="ended"}'}
          - {value: 1, labels: '{alertname="DmvxNoRun", instance="waiting"}'}
          - {value: 1, labels: '{alertname="DmvxUnprotected", name="alone"}'}
          - {value: 1, labels: '{alertname="DmvxDegraded", name="half"}'}
          - {value: 1, labels: '{alertname="DmvxRestarting", name="often"}'}
          - {value: 1, labels: '{alertname="DmvxFollowerSlow", name="slow"}'}
          - {value: 1, labels: '{alertname="DmvxDaemonNearlyFull", instance="full"}'}
          - {value: 1, labels: '{alertname="DmvxDaemonRefusing", instance="full"}'}
