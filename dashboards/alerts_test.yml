# Run with: promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 15s
tests:
  - name: ten threads a second from 5m on crash at 8m20s, beside a process with one burst
    interval: 15s
    input_series:
      - series: 'vtdiag_thread_limit{job="vtdiag", instance="node:9464", process="api", pid="7"}'
        values: 2000x33
      - series: 'vtdiag_thread_limit_used{job="vtdiag", instance="node:9464", process="api", pid="7"}'
        values: 10x19 10+150x13
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="7", kind="thread-growth", severity="warning", site="main.load"}'
        values: _x21 1x12
      - series: 'vtdiag_thread_limit{job="vtdiag", instance="node:9464", process="api", pid="8"}'
        values: 2000x33
      - series: 'vtdiag_thread_limit_used{job="vtdiag", instance="node:9464", process="api", pid="8"}'
        values: 10x20 900x12
    alert_rule_test:
      - {alertname: ThreadsWillReachLimit, eval_time: 5m30s, exp_alerts: []}
      - alertname: ThreadsWillReachLimit
        eval_time: 5m45s
        exp_alerts:
          - exp_labels: {severity: critical, job: vtdiag, instance: "node:9464", process: api, pid: "7"}
            exp_annotations:
              summary: api (pid 7) on node:9464 will reach its thread limit within 30 minutes.
              runbook: docs/alerts.md#threadswillreachlimit
      - alertname: ThreadsWillReachLimit
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, job: vtdiag, instance: "node:9464", process: api, pid: "7"}
            exp_annotations:
              summary: api (pid 7) on node:9464 will reach its thread limit within 30 minutes.
              runbook: docs/alerts.md#threadswillreachlimit

  - name: twenty threads a minute crash at 8h20m
    interval: 15s
    input_series:
      - series: 'vtdiag_thread_limit{job="shop", instance="shop:8080"}'
        values: 10000x1999
      - series: 'vtdiag_thread_limit_used{job="shop", instance="shop:8080"}'
        values: 0+5x1999
      - series: 'vtdiag_findings{job="shop", instance="shop:8080", kind="thread-growth", severity="warning", site="main.load"}'
        values: _x2 1x1997
      - series: 'vtdiag_pinned_tasks{job="shop", instance="shop:8080", reason="syscall", site="main.load"}'
        values: 0+5x1999
    alert_rule_test:
      - {alertname: PinsPilingUp, eval_time: 15m, exp_alerts: []}
      - alertname: PinsPilingUp
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: shop, instance: "shop:8080", reason: syscall, site: main.load}
            exp_annotations:
              summary: Pins (syscall) pile up in main.load, in shop on shop:8080.
              runbook: docs/alerts.md#pinspilingup
      - {alertname: ThreadsLeakSlowly, eval_time: 2h, exp_alerts: []}
      - alertname: ThreadsLeakSlowly
        eval_time: 2h30m
        exp_alerts:
          - exp_labels: {severity: warning, job: shop, instance: "shop:8080"}
            exp_annotations:
              summary: shop on shop:8080 will reach its thread limit within 6 hours.
              runbook: docs/alerts.md#threadsleakslowly
      - {alertname: ThreadsNearLimit, eval_time: 6h30m, exp_alerts: []}
      - alertname: ThreadsNearLimit
        eval_time: 6h45m
        exp_alerts:
          - exp_labels: {severity: warning, job: shop, instance: "shop:8080"}
            exp_annotations:
              summary: shop on shop:8080 uses 81% of its thread limit.
              runbook: docs/alerts.md#threadsnearlimit
      - {alertname: ThreadsWillReachLimit, eval_time: 7h, exp_alerts: []}
      - alertname: ThreadsWillReachLimit
        eval_time: 7h55m
        exp_alerts:
          - exp_labels: {severity: critical, job: shop, instance: "shop:8080"}
            exp_annotations:
              summary: shop on shop:8080 will reach its thread limit within 30 minutes.
              runbook: docs/alerts.md#threadswillreachlimit

  - name: one burst that stays is no leak
    interval: 15s
    input_series:
      - series: 'vtdiag_thread_limit{job="vtdiag", instance="node:9464", process="api", pid="7"}'
        values: 2000x320
      - series: 'vtdiag_thread_limit_used{job="vtdiag", instance="node:9464", process="api", pid="7"}'
        values: 20x160 700 1400x158
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="7", kind="thread-growth", severity="warning", site="main.load"}'
        values: _x161 1 stale
      - series: 'vtdiag_pinned_tasks{job="vtdiag", instance="node:9464", process="api", pid="7", reason="syscall", site="main.load"}'
        values: 0x160 680 1380x158
    alert_rule_test:
      - {alertname: ThreadsWillReachLimit, eval_time: 40m45s, exp_alerts: []}
      - {alertname: ThreadsWillReachLimit, eval_time: 41m, exp_alerts: []}
      - {alertname: ThreadsWillReachLimit, eval_time: 41m15s, exp_alerts: []}
      - {alertname: ThreadsLeakSlowly, eval_time: 46m, exp_alerts: []}
      - {alertname: ThreadsLeakSlowly, eval_time: 56m, exp_alerts: []}
      - {alertname: ThreadsLeakSlowly, eval_time: 66m, exp_alerts: []}
      - {alertname: ThreadsNearLimit, eval_time: 50m, exp_alerts: []}
      - {alertname: PinsPilingUp, eval_time: 49m, exp_alerts: []}
      - {alertname: PinsPilingUp, eval_time: 51m, exp_alerts: []}
      - {alertname: PinsPilingUp, eval_time: 56m, exp_alerts: []}

  - name: a steady few pins page nobody
    interval: 1m
    input_series:
      - series: 'vtdiag_thread_limit{job="vtdiag", instance="node:9464", process="api", pid="7"}'
        values: 10000x60
      - series: 'vtdiag_thread_limit_used{job="vtdiag", instance="node:9464", process="api", pid="7"}'
        values: 12x20 13x20 14x18
      - series: 'vtdiag_pinned_tasks{job="vtdiag", instance="node:9464", process="api", pid="7", reason="syscall", site="main.load"}'
        values: 2x20 3x20 4x18
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="7", kind="long-pin", severity="info", site="main.load"}'
        values: 1x60
      - series: 'vtdiag_target_up{job="vtdiag", instance="node:9464", process="api", pid="7"}'
        values: 1x60
    alert_rule_test:
      - {alertname: ThreadsWillReachLimit, eval_time: 50m, exp_alerts: []}
      - {alertname: ThreadsLeakSlowly, eval_time: 50m, exp_alerts: []}
      - {alertname: ThreadsNearLimit, eval_time: 50m, exp_alerts: []}
      - {alertname: PinsPilingUp, eval_time: 50m, exp_alerts: []}
      - {alertname: CarrierStarvation, eval_time: 50m, exp_alerts: []}
      - {alertname: TargetUnreadable, eval_time: 50m, exp_alerts: []}

  - name: carriers starve for a moment, and then for good
    interval: 15s
    input_series:
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="7", kind="carrier-starvation", severity="critical", site="Cart.total"}'
        values: 1 1 stale _x5 1x10
    alert_rule_test:
      - {alertname: CarrierStarvation, eval_time: 1m15s, exp_alerts: []}
      - alertname: CarrierStarvation
        eval_time: 3m15s
        exp_alerts:
          - exp_labels: {severity: critical, job: vtdiag, instance: "node:9464", process: api, pid: "7"}
            exp_annotations:
              summary: Pins leave api (pid 7) on node:9464 without a carrier for its tasks.
              runbook: docs/alerts.md#carrierstarvation

  - name: pressure lasts through moments of starvation, unlike a burst or starvation alone
    interval: 1m
    input_series:
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="7", kind="pin-pressure", severity="warning", site="Db.query"}'
        values: 1 1 stale 1 stale 1 1 1
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="7", kind="carrier-starvation", severity="critical", site="Db.query"}'
        values: _ _ 1 stale 1 stale
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="8", kind="pin-pressure", severity="warning", site="Db.query"}'
        values: 1 1 1 stale
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="9", kind="carrier-starvation", severity="critical", site="Db.query"}'
        values: 1x7
    alert_rule_test:
      - {alertname: PinPressure, eval_time: 4m, exp_alerts: []}
      - alertname: PinPressure
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: vtdiag, instance: "node:9464", process: api, pid: "7"}
            exp_annotations:
              summary: Pins take much of the carriers' time in api (pid 7) on node:9464.
              runbook: docs/alerts.md#pinpressure

  - name: only a large share of refusals counts
    interval: 1m
    input_series:
      - series: 'vtdiag_tasks_started_total{job="shop", instance="shop:8080", task="mail"}'
        values: 0+75x20
      - series: 'vtdiag_submit_failed_total{job="shop", instance="shop:8080", task="mail", reason="timeout"}'
        values: 0+15x20
      - series: 'vtdiag_submit_failed_total{job="shop", instance="shop:8080", task="mail", reason="queue-full"}'
        values: 0+10x20
      - series: 'vtdiag_tasks_started_total{job="shop", instance="shop:8080", task="page"}'
        values: 0+99x20
      - series: 'vtdiag_submit_failed_total{job="shop", instance="shop:8080", task="page", reason="limit"}'
        values: 0+1x20
      - series: 'vtdiag_submit_failed_total{job="shop", instance="shop:8080", task="page", reason="cancelled"}'
        values: 0+50x20
      - series: 'vtdiag_tasks_started_total{job="shop", instance="shop:8080", task="idle"}'
        values: 0x20
      - series: 'vtdiag_submit_failed_total{job="shop", instance="shop:8080", task="idle", reason="limit"}'
        values: 0x20
    alert_rule_test:
      - {alertname: SubmitsFailing, eval_time: 9m, exp_alerts: []}
      - alertname: SubmitsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: shop, instance: "shop:8080", task: mail}
            exp_annotations:
              summary: 25% of the submits of mail fail in shop on shop:8080.
              runbook: docs/alerts.md#submitsfailing

  - name: a full limiter is saturated only while tasks keep waiting
    interval: 1m
    input_series:
      - series: 'vtdiag_limiter_limit{job="shop", instance="shop:8080", limiter="database"}'
        values: 4x10
      - series: 'vtdiag_limiter_in_use{job="shop", instance="shop:8080", limiter="database"}'
        values: 4x10
      - series: 'vtdiag_limiter_waiting{job="shop", instance="shop:8080", limiter="database"}'
        values: 3x10
      - series: 'vtdiag_limiter_limit{job="shop", instance="shop:8080", limiter="cache"}'
        values: 4x10
      - series: 'vtdiag_limiter_in_use{job="shop", instance="shop:8080", limiter="cache"}'
        values: 4x10
      - series: 'vtdiag_limiter_waiting{job="shop", instance="shop:8080", limiter="cache"}'
        values: 5 5 0 5 5 0 5 5 0 5 5
    alert_rule_test:
      - {alertname: LimiterSaturated, eval_time: 4m, exp_alerts: []}
      - alertname: LimiterSaturated
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, job: shop, instance: "shop:8080", limiter: database}
            exp_annotations:
              summary: Tasks keep waiting for the limiter database in shop on shop:8080.
              runbook: docs/alerts.md#limitersaturated

  - name: one target stays unreadable, and another ends
    interval: 1m
    input_series:
      - series: 'vtdiag_target_up{job="vtdiag", instance="node:9464", process="api", pid="7"}'
        values: 1 0x9
      - series: 'vtdiag_target_up{job="vtdiag", instance="node:9464", process="api", pid="8"}'
        values: 1 0 stale
    alert_rule_test:
      - {alertname: TargetUnreadable, eval_time: 5m, exp_alerts: []}
      - alertname: TargetUnreadable
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, job: vtdiag, instance: "node:9464", process: api, pid: "7"}
            exp_annotations:
              summary: vtdiag cannot read api (pid 7) on node:9464.
              runbook: docs/alerts.md#targetunreadable

  - name: a deadlock of locks or of a limiter pages, unlike one that a timeout breaks
    interval: 15s
    input_series:
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="7", kind="deadlock", severity="critical", site="main.transfer"}'
        values: 1x8
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="8", kind="limiter-deadlock", severity="critical"}'
        values: 1x8
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="9", kind="deadlock", severity="critical", site="main.transfer"}'
        values: 1 stale 1 1 stale
    alert_rule_test:
      - {alertname: Deadlock, eval_time: 15s, exp_alerts: []}
      - alertname: Deadlock
        eval_time: 45s
        exp_alerts:
          - exp_labels: {severity: critical, job: vtdiag, instance: "node:9464", process: api, pid: "7", site: main.transfer}
            exp_annotations:
              summary: Tasks are deadlocked in main.transfer, in api (pid 7) on node:9464.
              runbook: docs/alerts.md#deadlock
          - exp_labels: {severity: critical, job: vtdiag, instance: "node:9464", process: api, pid: "8"}
            exp_annotations:
              summary: Tasks are deadlocked in api (pid 8) on node:9464.
              runbook: docs/alerts.md#deadlock

  - name: a lock stays stuck while its holder moves and its queue grows, unlike a standby or a long hold
    interval: 15s
    input_series:
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="7", kind="stuck-lock", severity="warning", site="main.load"}'
        values: 1 1 stale
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="7", kind="stuck-lock", severity="critical", site="main.parse"}'
        values: _ _ 1x6
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="8", kind="stuck-lock", severity="info", site="main.standBy"}'
        values: 1x8
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="9", kind="stuck-lock", severity="critical", site="main.load"}'
        values: 1 1 stale 1 1 1 stale
    alert_rule_test:
      - {alertname: StuckLock, eval_time: 45s, exp_alerts: []}
      - alertname: StuckLock
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: vtdiag, instance: "node:9464", process: api, pid: "7"}
            exp_annotations:
              summary: Tasks wait for a lock that makes no progress in api (pid 7) on node:9464.
              runbook: docs/alerts.md#stucklock

  - name: a pool stays exhausted, unlike one that paces a batch or recovers
    interval: 15s
    input_series:
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="7", kind="pool-exhausted", severity="warning", site="main.report"}'
        values: 1 1 stale
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="7", kind="pool-exhausted", severity="critical", site="main.report"}'
        values: _ _ 1x6
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="8", kind="pool-exhausted", severity="info", site="main.batch"}'
        values: 1x8
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="9", kind="pool-exhausted", severity="warning", site="main.report"}'
        values: 1 1 1 stale
    alert_rule_test:
      - {alertname: PoolExhausted, eval_time: 45s, exp_alerts: []}
      - alertname: PoolExhausted
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: vtdiag, instance: "node:9464", process: api, pid: "7"}
            exp_annotations:
              summary: Tasks wait for a pool in which no slot comes free in api (pid 7) on node:9464.
              runbook: docs/alerts.md#poolexhausted

  - name: a leak is one alert for both of its findings, and a ramp-up or a stray task is none
    interval: 15s
    input_series:
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="7", kind="task-growth", severity="warning", site="main.lookup"}'
        values: 1x8
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="7", kind="task-leak", severity="warning", site="main.lookup"}'
        values: _ _ 1x6
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="8", kind="task-leak", severity="warning", site="main.notify"}'
        values: 1x8
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="9", kind="task-growth", severity="warning", site="main.serve"}'
        values: 1 1 1 stale
      - series: 'vtdiag_findings{job="vtdiag", instance="node:9464", process="api", pid="9", kind="task-leak", severity="info", site="main.setUp"}'
        values: 1x8
    alert_rule_test:
      - {alertname: TaskLeak, eval_time: 45s, exp_alerts: []}
      - alertname: TaskLeak
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, job: vtdiag, instance: "node:9464", process: api, pid: "7", site: main.lookup}
            exp_annotations:
              summary: Tasks pile up in main.lookup, in api (pid 7) on node:9464.
              runbook: docs/alerts.md#taskleak
          - exp_labels: {severity: warning, job: vtdiag, instance: "node:9464", process: api, pid: "8", site: main.notify}
            exp_annotations:
              summary: Tasks pile up in main.notify, in api (pid 8) on node:9464.
              runbook: docs/alerts.md#taskleak

  - name: one census stops and one never comes, while a third is rare and a fourth target is down
    interval: 15s
    input_series:
      - series: 'vtdiag_target_up{job="vtdiag", instance="node:9464", process="api", pid="7"}'
        values: 1x40
      - series: 'vtdiag_census_age_seconds{job="vtdiag", instance="node:9464", process="api", pid="7"}'
        values: 0+15x40
      - series: 'vtdiag_census_interval_seconds{job="vtdiag", instance="node:9464", process="api", pid="7"}'
        values: 5x40
      - series: 'vtdiag_target_up{job="vtdiag", instance="node:9464", process="api", pid="8"}'
        values: 1x40
      - series: 'vtdiag_target_up{job="vtdiag", instance="node:9464", process="api", pid="9"}'
        values: 1x40
      - series: 'vtdiag_census_age_seconds{job="vtdiag", instance="node:9464", process="api", pid="9"}'
        values: 0+15x40
      - series: 'vtdiag_census_interval_seconds{job="vtdiag", instance="node:9464", process="api", pid="9"}'
        values: 600x40
      - series: 'vtdiag_target_up{job="vtdiag", instance="node:9464", process="api", pid="10"}'
        values: 0x40
    alert_rule_test:
      - {alertname: CensusOverdue, eval_time: 4m, exp_alerts: []}
      - alertname: CensusOverdue
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: warning, job: vtdiag, instance: "node:9464", process: api, pid: "7"}
            exp_annotations:
              summary: vtdiag does not count the tasks of api (pid 7) on node:9464.
              runbook: docs/alerts.md#censusoverdue
          - exp_labels: {severity: warning, job: vtdiag, instance: "node:9464", process: api, pid: "8"}
            exp_annotations:
              summary: vtdiag does not count the tasks of api (pid 8) on node:9464.
              runbook: docs/alerts.md#censusoverdue
