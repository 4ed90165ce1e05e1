# A Prometheus rule file. The chart adds it while the archive is on.
groups:
  - name: podlapse-archive
    rules:
      - alert: PodlapseArchiveBehind
        expr: max(podlapse_archive_oldest_waiting_seconds) > 900 or absent(podlapse_archive_oldest_waiting_seconds)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The podlapse archiver is behind or down, so pods wait and logs may be lost.
          description: Check the podlapse-archiver StatefulSet and its log.
      - alert: PodlapseDeletesWaitForArchiver
        expr: max(podlapse_oldest_unconfirmed_seconds) > 900
        labels: {severity: warning}
        annotations:
          summary: Archived pods or runs stay, since no podlapse archiver confirms that their copies still exist.
          description: Run "podlapse status", and read the archiver's log.
      - alert: PodlapseBucketFailing
        expr: sum(rate(podlapse_archive_errors_total{operation="bucket"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The podlapse archiver cannot use its bucket.
          description: Check the credentials, or the free space on the volume. Pods wait meanwhile.
      - alert: PodlapseDeletedUnsaved
        expr: sum(increase(podlapse_unsaved_deletes_total[1h])) > 0 or sum(increase(podlapse_archive_lost_pods_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Pods went before their logs were saved.
          description: The reaper's log marks them "unsaved", and the archiver's says "a pod went unsaved".
      - alert: PodlapseLogsUnavailable
        expr: sum(increase(podlapse_archive_logs_total{state=~"unavailable|partial"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Logs, or parts of them, were gone from their nodes before the archiver could read them.
          description: The archiver's log names each with "a log is unavailable" or "a log is partial", and gives the cause.
      - alert: PodlapseArchiveVolumeFilling
        expr: >-
          min(podlapse_archive_volume_free_bytes / podlapse_archive_volume_size_bytes) < 0.3
          or min(podlapse_archive_volume_free_inodes / (podlapse_archive_volume_inodes > 0)) < 0.3
          or max(podlapse_archive_namespaces_over_share) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The archive's volume is filling up. From three quarters, the namespaces that use most of it wait.
          description: Run "podlapse status", which says whether the archive fills it or other files do, and what to do.
      - alert: PodlapseAgentBehind
        expr: >-
          max(podlapse_agent_oldest_waiting_seconds) > 900 or sum(increase(podlapse_agent_lost_pods_total[1h])) > 0
          or sum(increase(podlapse_archive_undelivered_pods_total[1h])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A node's agent does not get its pods to the podlapse archiver, so their logs may not be whole.
          description: The archiver's log names the node, and that agent's log gives the cause. Check what lets it reach the archiver's pods.
      - alert: PodlapseRunAlertsNotSent
        expr: min by (alertmanager) (podlapse_archive_alertmanager_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The podlapse archiver cannot tell an Alertmanager of failed runs.
          description: Run "podlapse status", which has the address and the cause. Logs are saved meanwhile.
