# Prometheus alert rules for amqp10. Name this file under `rule_files`, and scrape as the job `amqp10`.
#
# The thresholds suit queues that should stay nearly empty. An alert with no `name` is for the sum of the temporary
# entities and of those beyond limits.metric_entities.
groups:
  - name: amqp10-entities
    rules:
      - alert: Amqp10QueueGrowing
        # The first part keeps a burst that is being worked off from firing.
        expr: >
          deriv(amqp10_messages{state="ready", kind=~"queue|subscription"}[5m]) > 0
          and amqp10_messages{state="ready"} > 1000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} grows by {{ $value | humanize }} messages a second"

      - alert: Amqp10OldMessage
        expr: amqp10_oldest_message_age_seconds{kind=~"queue|subscription|group"} > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A message in {{ $labels.kind }} {{ $labels.name }} has waited {{ $value | humanizeDuration }}"

      - alert: Amqp10NoConsumer
        expr: >
          amqp10_messages{state="ready", kind=~"queue|subscription"} > 0
          and ignoring (state) amqp10_consumers == 0
          unless ignoring (state) increase(amqp10_consumed_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} has {{ $value }} messages and no consumer"

      - alert: Amqp10StuckConsumer
        expr: >
          min_over_time(amqp10_messages{state="locked"}[5m]) > 0
          and ignoring (state) increase(amqp10_consumed_total[5m]) == 0
          and ignoring (state) amqp10_oldest_message_age_seconds > 300
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The consumers of {{ $labels.kind }} {{ $labels.name }} hold messages and accept none"

      - alert: Amqp10DeadLetters
        expr: amqp10_dead_letters > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} has {{ $value }} dead letters"

      - alert: Amqp10MessagesLost
        # A stream's exits are its retention, and a group's drops are the next alert's.
        expr: >
          increase(amqp10_exits_total{reason=~"expired|dropped", kind=~"queue|subscription"}[10m]) > 0
          or increase(amqp10_exits_total{reason="discarded"}[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} has {{ $labels.reason }} messages, with no dead letter"

      - alert: Amqp10ReaderBehindRetention
        expr: increase(amqp10_missed_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Retention removed messages of {{ $labels.kind }} {{ $labels.name }} before they were read"

      - alert: Amqp10GroupLag
        expr: amqp10_group_lag > 10000 and deriv(amqp10_group_lag[5m]) >= 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Group {{ $labels.name }} is {{ $value }} messages behind, and is not catching up"

      - alert: Amqp10Unroutable
        expr: increase(amqp10_unroutable_total[10m]) > 0
        labels: { severity: info }
        annotations:
          summary: "Topic {{ $labels.name }} gets messages that no queue wants"

      - alert: Amqp10EntitiesLeftOut
        expr: amqp10_entities_left_out > 0
        for: 1h
        labels: { severity: info }
        annotations:
          summary: "{{ $value }} entities on {{ $labels.instance }} are beyond limits.metric_entities"

  - name: amqp10-peers
    rules:
      - alert: Amqp10PeerDown
        expr: amqp10_peer_up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Peer {{ $labels.peer }} of {{ $labels.instance }} is down"

      - alert: Amqp10MoveStopped
        # A peer that is down has the alert above, and not one more for each push and pull.
        expr: amqp10_move_up == 0 and ignoring (direction, from, to) amqp10_peer_up == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "The {{ $labels.direction }} from {{ $labels.from }} to {{ $labels.to }} has stopped, though {{ $labels.peer }} is up"

      - alert: Amqp10PushLagging
        expr: amqp10_move_oldest_age_seconds > 300 and amqp10_move_up == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The push from {{ $labels.from }} to {{ $labels.peer }} is {{ $value | humanizeDuration }} behind"

  - name: amqp10-cluster
    rules:
      - alert: Amqp10NoLeader
        expr: amqp10_cluster_has_leader == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} can reach no leader, and serves no client"

      - alert: Amqp10MemberDown
        # By the leader's view, so that it fires once. With no leader there is the alert above.
        expr: amqp10_cluster_member_reachable == 0 and ignoring (member) amqp10_cluster_is_leader == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The leader {{ $labels.instance }} cannot reach the member {{ $labels.member }}"

  - name: amqp10-node
    rules:
      - alert: Amqp10NodeDown
        expr: up{job="amqp10"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"

      - alert: Amqp10NodeRestarting
        expr: changes(process_start_time_seconds{job="amqp10"}[30m]) > 2
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in 30 minutes"

      - alert: Amqp10SlowSync
        expr: histogram_quantile(0.99, rate(amqp10_sync_duration_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "One sync in a hundred on {{ $labels.instance }} takes {{ $value | humanizeDuration }}"

      - alert: Amqp10ProducersHeldBack
        expr: rate(amqp10_journal_behind_seconds_total[5m]) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The disk of {{ $labels.instance }} cannot keep up with its producers"

      - alert: Amqp10DiskFilling
        # The node also keeps room to compact: the size of its tables, up to 2 GiB. The data directory stands in for
        # the tables. It is larger, so this errs early.
        expr: >
          predict_linear(amqp10_disk_free_bytes[1h], 4 * 3600)
          - clamp(predict_linear(amqp10_disk_used_bytes[1h], 4 * 3600), 0, 2 * 1024 ^ 3)
          < amqp10_disk_min_free_bytes
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "At this rate the disk of {{ $labels.instance }} holds producers back within 4 hours"

      - alert: Amqp10DiskLow
        expr: amqp10_disk_low == 1
        labels: { severity: critical }
        annotations:
          summary: "The disk of {{ $labels.instance }} has less than min_free_disk to spare: producers get no credit"

      - alert: Amqp10MemoryOverLimit
        expr: process_resident_memory_bytes / amqp10_memory_limit_bytes > 1.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its memory_limit"
