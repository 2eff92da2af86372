# Example alerts for Prometheus, on the metrics of "st-agent run --listen". They expect a scrape job named st-agent.
groups:
  - name: st-agent
    rules:
      - alert: StAgentDown
        expr: up{job="st-agent"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "st-agent at {{ $labels.instance }} does not answer"
          description: "A PostgreSQL source keeps its log for a stopped job, until its disk is full."
      - alert: StAgentDisconnected
        expr: st_agent_connected == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Job {{ $labels.name }} cannot reach its source or a target"
          description: "Run st-agent status for the last error."
      - alert: StAgentLagging
        expr: st_agent_lag_seconds > 300
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Job {{ $labels.name }} is {{ $value | humanizeDuration }} behind"
      - alert: StAgentTableBlocked
        expr: st_agent_table_blocked == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Table {{ $labels.table }} is not being mirrored"
          description: "st-agent status shows the cause, and the statement that mends it."
      - alert: StAgentHoldsLog
        expr: st_agent_held_log_bytes > 10e9
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "The source keeps {{ $value | humanize }}B of log for job {{ $labels.name }}"
      - alert: StAgentCopiesOften
        expr: increase(st_agent_table_copies_total[1d]) > 3
        labels: { severity: warning }
        annotations:
          summary: "Table {{ $labels.table }} was copied more than three times in a day"
          description: "The log gives the reason for each copy."
