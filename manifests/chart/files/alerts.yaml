# A Prometheus rule file. The chart puts the release's namespace into it.
groups:
  - name: podlapse
    rules:
      - alert: PodlapsePodsOverdue
        expr: max(podlapse_oldest_due_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A finished pod has been due for {{ $value | humanizeDuration }}.
          description: Deletes are refused, or the rate limit is too low. Read the leading reaper's log.
      - alert: PodlapseReaperDown
        expr: absent(podlapse_reaper_synced == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No podlapse reaper is at work, so finished pods pile up.
          description: Check the podlapse-reaper Deployment and Lease in podlapse-system.
      - alert: PodlapseDeletesWaitForWebhook
        expr: sum(podlapse_tracked_pods{reason="WebhookBehind"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Finished pods stay, since the podlapse webhook is down or cannot bring their stamps up to date.
          description: Run "podlapse status", and read the log of the replica that holds the lease podlapse-webhook in podlapse-system.
      - alert: PodlapseClockOffset
        expr: max(abs(podlapse_clock_offset_seconds)) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The podlapse reaper's clock is {{ $value | humanizeDuration }} off the API server's.
          description: It deletes nothing early, but may be late. Check time synchronisation on its node.
      - alert: PodlapseWebhookFailing
        expr: sum(rate(podlapse_admissions_total{result="fault"}[5m])) / sum(rate(podlapse_admissions_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The podlapse webhook fails {{ $value | humanizePercentage }} of its requests.
          description: Those pods are stamped later, which restarts their delay. The webhook's log names each fault.
      - alert: PodlapseWebhookDown
        expr: absent(podlapse_admissions_total)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No podlapse webhook is running, so new pods are not stamped.
          description: Check the podlapse-webhook Deployment in podlapse-system, and its Secret.
      # Only the API server can tell a webhook that it cannot reach from an idle cluster.
      # "for" is longer than the window, so that one failure does not fire it.
      - alert: PodlapseWebhookNotCalled
        expr: sum(rate(apiserver_admission_webhook_fail_open_count{name=~".+[.]podlapse[.]io"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The API server cannot call the podlapse webhook, and admits pods unstamped.
          description: Check the CA bundle, the Service's endpoints, and firewalls in front of the webhook's port.
      - alert: PodlapseCertificateExpiring
        expr: min(podlapse_certificate_expiry_timestamp_seconds) - time() < 14 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The podlapse webhook's certificate has less than 14 days left.
          description: Check the podlapse-webhook Certificate in podlapse-system, or replace your own Secret.
      # The second term holds also while no replica leads.
      - alert: PodlapseBackfillFailing
        expr: max(podlapse_refresh_pending) > 0 or sum(podlapse_tracked_pods{reason="StampOutdated"}) > 0
        for: 35m
        labels: {severity: warning}
        annotations:
          summary: podlapse cannot bring stamps up to date, so pods stay, and a hold may not outlast its Job.
          description: Read the log of the webhook replica that holds the lease podlapse-webhook in podlapse-system.
