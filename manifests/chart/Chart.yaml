apiVersion: v2
name: podlapse
description: Removes finished pods on time, and never before their owner has read the result.
type: application
version: 0.3.0
appVersion: 0.3.0
# The webhooks rely on matchConditions.
kubeVersion: ">=1.30.0-0"
