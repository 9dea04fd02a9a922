# The rules assume a scrape every 15 s or oftener. None of them aggregates
# across processes, so an alert keeps every label of its target.
groups:
  - name: vtdiag
    interval: 5s
    rules:
      # A finding's severity can change while it holds. The rules drop that label, so
      # that a change does not start their wait anew.
      - alert: Deadlock
        expr: max without (kind, severity) (vtdiag_findings{kind=~"deadlock|limiter-deadlock"}) > 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: >-
            Tasks are deadlocked{{ with $labels.site }} in {{ . }},{{ end }} in
            {{ or $labels.process $labels.job }}{{ with $labels.pid }} (pid {{ . }}){{ end }} on {{ $labels.instance }}.
          runbook: docs/alerts.md#deadlock

      # These two drop the site too. It is the holder's, which may move from function
      # to function while it holds on.
      - alert: StuckLock
        expr: max without (kind, severity, site) (vtdiag_findings{kind="stuck-lock", severity!="info"}) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            Tasks wait for a lock that makes no progress in
            {{ or $labels.process $labels.job }}{{ with $labels.pid }} (pid {{ . }}){{ end }} on {{ $labels.instance }}.
          runbook: docs/alerts.md#stucklock

      - alert: PoolExhausted
        expr: max without (kind, severity, site) (vtdiag_findings{kind="pool-exhausted", severity!="info"}) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            Tasks wait for a pool in which no slot comes free in
            {{ or $labels.process $labels.job }}{{ with $labels.pid }} (pid {{ . }}){{ end }} on {{ $labels.instance }}.
          runbook: docs/alerts.md#poolexhausted

      # Only a Go process has task-leak, and one leak can raise both findings.
      - alert: TaskLeak
        expr: max without (kind, severity) (vtdiag_findings{kind=~"task-leak|task-growth", severity!="info"}) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: >-
            Tasks pile up{{ with $labels.site }} in {{ . }},{{ end }} in
            {{ or $labels.process $labels.job }}{{ with $labels.pid }} (pid {{ . }}){{ end }} on {{ $labels.instance }}.
          runbook: docs/alerts.md#taskleak

      # A slope cannot tell a leak from one burst, so the finding, which is made
      # from a count each second, must agree that the growth is steady.
      - alert: ThreadsWillReachLimit
        expr: |
          (vtdiag_thread_limit - vtdiag_thread_limit_used)
            / (deriv(vtdiag_thread_limit_used[1m]) > 0) < 30 * 60
          and ignoring (kind, severity, site) vtdiag_findings{kind="thread-growth"} > 0
        for: 30s
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ or $labels.process $labels.job }}{{ with $labels.pid }} (pid {{ . }}){{ end }} on {{ $labels.instance }}
            will reach its thread limit within 30 minutes.
          runbook: docs/alerts.md#threadswillreachlimit

      # Each of the last three spans of 10 minutes must have added enough to use
      # up the room within 36 more. One burst raises only one of them.
      - alert: ThreadsLeakSlowly
        expr: |
          36 * (vtdiag_thread_limit_used - vtdiag_thread_limit_used offset 10m)
            > clamp_min(vtdiag_thread_limit - vtdiag_thread_limit_used, 0)
          and 36 * (vtdiag_thread_limit_used offset 10m - vtdiag_thread_limit_used offset 20m)
            > vtdiag_thread_limit - vtdiag_thread_limit_used
          and 36 * (vtdiag_thread_limit_used offset 20m - vtdiag_thread_limit_used offset 30m)
            > vtdiag_thread_limit - vtdiag_thread_limit_used
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ or $labels.process $labels.job }}{{ with $labels.pid }} (pid {{ . }}){{ end }} on {{ $labels.instance }}
            will reach its thread limit within 6 hours.
          runbook: docs/alerts.md#threadsleakslowly

      - alert: ThreadsNearLimit
        expr: vtdiag_thread_limit_used / vtdiag_thread_limit >= 0.8
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ or $labels.process $labels.job }}{{ with $labels.pid }} (pid {{ . }}){{ end }} on {{ $labels.instance }}
            uses {{ $value | humanizePercentage }} of its thread limit.
          runbook: docs/alerts.md#threadsnearlimit

      # The recent low must be above the earlier high. After one step up that is
      # true for 5 minutes only, so a pool of any size stays quiet.
      - alert: PinsPilingUp
        expr: |
          vtdiag_pinned_tasks >= 20
          and min_over_time(vtdiag_pinned_tasks[5m]) > max_over_time(vtdiag_pinned_tasks[5m] offset 10m)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            Pins ({{ $labels.reason }}) pile up in {{ $labels.site }}, in
            {{ or $labels.process $labels.job }}{{ with $labels.pid }} (pid {{ . }}){{ end }} on {{ $labels.instance }}.
          runbook: docs/alerts.md#pinspilingup

      - alert: CarrierStarvation
        expr: max without (kind, severity, site) (vtdiag_findings{kind="carrier-starvation"}) > 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: >-
            Pins leave
            {{ or $labels.process $labels.job }}{{ with $labels.pid }} (pid {{ . }}){{ end }} on {{ $labels.instance }}
            without a carrier for its tasks.
          runbook: docs/alerts.md#carrierstarvation

      # Whenever a look finds every carrier pinned, carrier-starvation stands in for
      # pin-pressure. That must not start the wait anew.
      - alert: PinPressure
        expr: |
          max without (kind, severity, site) (vtdiag_findings{kind=~"pin-pressure|carrier-starvation"}) > 0
          and max without (kind, severity, site) (max_over_time(vtdiag_findings{kind="pin-pressure"}[3m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            Pins take much of the carriers' time in
            {{ or $labels.process $labels.job }}{{ with $labels.pid }} (pid {{ . }}){{ end }} on {{ $labels.instance }}.
          runbook: docs/alerts.md#pinpressure

      # A cancelled submit is the caller's choice, not a refusal.
      - alert: SubmitsFailing
        expr: |
          sum without (reason) (rate(vtdiag_submit_failed_total{reason!="cancelled"}[5m]))
          / (
            sum without (reason) (rate(vtdiag_submit_failed_total[5m]))
            + rate(vtdiag_tasks_started_total[5m])
          ) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the submits of {{ $labels.task }} fail in
            {{ or $labels.process $labels.job }}{{ with $labels.pid }} (pid {{ . }}){{ end }} on {{ $labels.instance }}.
          runbook: docs/alerts.md#submitsfailing

      - alert: LimiterSaturated
        expr: vtdiag_limiter_waiting > 0 and vtdiag_limiter_in_use >= vtdiag_limiter_limit
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            Tasks keep waiting for the limiter {{ $labels.limiter }} in
            {{ or $labels.process $labels.job }}{{ with $labels.pid }} (pid {{ . }}){{ end }} on {{ $labels.instance }}.
          runbook: docs/alerts.md#limitersaturated

      - alert: TargetUnreadable
        expr: vtdiag_target_up == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            vtdiag cannot read
            {{ or $labels.process $labels.job }}{{ with $labels.pid }} (pid {{ . }}){{ end }} on {{ $labels.instance }}.
          runbook: docs/alerts.md#targetunreadable

      # Without a census, the silence of the first four rules means nothing.
      - alert: CensusOverdue
        expr: |
          vtdiag_census_age_seconds > 3 * vtdiag_census_interval_seconds + 60
          or vtdiag_target_up == 1 unless vtdiag_census_age_seconds
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            vtdiag does not count the tasks of
            {{ or $labels.process $labels.job }}{{ with $labels.pid }} (pid {{ . }}){{ end }} on {{ $labels.instance }}.
          runbook: docs/alerts.md#censusoverdue
