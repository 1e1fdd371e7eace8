# Prometheus alert rules for dmvx. docs/metrics.md says how to load them.
# DmvxDown expects the scrape jobs to have names that start with "dmvx".
groups:
  - name: dmvx
    rules:
      - alert: DmvxDown
        expr: up{job=~"dmvx.*"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. If a run has ended, see dmvx log."

      - alert: DmvxNoRun
        expr: dmvx_runs == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no monitor that answers. It may be waiting for a follower."

      - alert: DmvxUnprotected
        expr: dmvx_live_followers == 0 unless dmvx_recovering == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} runs with no follower, so nothing checks it."

      - alert: DmvxDegraded
        expr: dmvx_live_followers < dmvx_followers and dmvx_live_followers > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has lost some of its followers."

      # Each run has a "run" label of its own, so this counts the runs that one target has shown.
      - alert: DmvxRestarting
        expr: count without (run) (last_over_time(dmvx_start_time_seconds[15m])) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} keeps being restarted. See dmvx log for divergences."

      - alert: DmvxDiverged
        expr: increase(dmvx_divergences_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has diverged, and still runs. See dmvx log show."

      - alert: DmvxFollowerSlow
        expr: rate(dmvx_stalls_total[5m]) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} keeps waiting for a follower to catch up."

      - alert: DmvxDaemonNearlyFull
        expr: dmvx_daemon_runs / dmvx_daemon_max_runs >= 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is near its --max-runs."

      - alert: DmvxDaemonRefusing
        expr: increase(dmvx_daemon_refusals_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has turned a leader away. Its standard error says why."
