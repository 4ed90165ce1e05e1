apiVersion: v1
kind: Pod
metadata:
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"v1","kind":"Pod","metadata":{"namespace":"ci"},"spec":{"restartPolicy":"Never"}}
    podlapse.io/delay: 5h
    example.com/config: '{"retries":3,"owner":"it''s ours"}'
  creationTimestamp: "2026-01-02T03:04:05Z"
  generateName: build-
  labels:
    app.kubernetes.io/name: build
    batch.kubernetes.io/controller-uid: 0b1c7a52-6f0e-4f55-9d3a-52c1f0e4a7b9
    batch.kubernetes.io/job-name: build
  name: build-0
  namespace: ci
  ownerReferences:
  - apiVersion: batch/v1
    blockOwnerDeletion: true
    controller: true
    kind: Job
    name: build
    uid: 0b1c7a52-6f0e-4f55-9d3a-52c1f0e4a7b9
  resourceVersion: "48211907"
  uid: 7d9e2c14-3b58-4a61-8c07-e5f6a1b2c3d4
spec:
  containers:
  - args:
    - --verbose
    - -c
    - |-
      set -e

      make compile
    env:
    - name: SETTING_0
      value: value-of-setting-0
    - name: SETTING_1
      value: value-of-setting-1
    - name: SETTING_2
      value: value-of-setting-2
    - name: SETTING_3
      value: value-of-setting-3
    - name: SETTING_4
      value: value-of-setting-4
    - name: SETTING_5
      value: value-of-setting-5
    image: example.com/ci/compile:1.24.3
    imagePullPolicy: IfNotPresent
    name: compile
    resources:
      limits:
        memory: 2Gi
      requests:
        cpu: 500m
        memory: 1Gi
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-x7k2p
      readOnly: true
  - args:
    - --verbose
    - -c
    - |-
      set -e

      make upload
    env:
    - name: SETTING_0
      value: value-of-setting-0
    - name: SETTING_1
      value: value-of-setting-1
    - name: SETTING_2
      value: value-of-setting-2
    - name: SETTING_3
      value: value-of-setting-3
    - name: SETTING_4
      value: value-of-setting-4
    - name: SETTING_5
      value: value-of-setting-5
    image: example.com/ci/upload:1.24.3
    imagePullPolicy: IfNotPresent
    name: upload
    resources:
      limits:
        memory: 2Gi
      requests:
        cpu: 500m
        memory: 1Gi
    terminationMessagePath: /dev/termination-log
    terminationMessagePolicy: File
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kube-api-access-x7k2p
      readOnly: true
  dnsPolicy: ClusterFirst
  enableServiceLinks: true
  nodeName: node-17
  preemptionPolicy: PreemptLowerPriority
  priority: 0
  restartPolicy: Never
  schedulerName: default-scheduler
  securityContext: {}
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
  - effect: NoExecute
    key: node.kubernetes.io/not-ready
    operator: Exists
    tolerationSeconds: 300
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    operator: Exists
    tolerationSeconds: 300
  volumes:
  - name: kube-api-access-x7k2p
    projected:
      defaultMode: 420
      sources:
      - serviceAccountToken:
          expirationSeconds: 3607
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
status:
  conditions:
  - lastProbeTime: null
    lastTransitionTime: "2026-01-02T03:09:05Z"
    reason: PodFailed
    status: "False"
    type: PodReadyToStartContainers
  - lastProbeTime: null
    lastTransitionTime: "2026-01-02T03:09:05Z"
    reason: PodFailed
    status: "False"
    type: Initialized
  - lastProbeTime: null
    lastTransitionTime: "2026-01-02T03:09:05Z"
    reason: PodFailed
    status: "False"
    type: Ready
  - lastProbeTime: null
    lastTransitionTime: "2026-01-02T03:09:05Z"
    reason: PodFailed
    status: "False"
    type: ContainersReady
  - lastProbeTime: null
    lastTransitionTime: "2026-01-02T03:09:05Z"
    reason: PodFailed
    status: "False"
    type: PodScheduled
  containerStatuses:
  - containerID: containerd://9f3c1e7a9f3c1e7a9f3c1e7a9f3c1e7a9f3c1e7a9f3c1e7a9f3c1e7a9f3c1e7a
    image: example.com/ci/compile:1.24.3
    imageID: example.com/ci/compile@sha256:4b8d02c64b8d02c64b8d02c64b8d02c64b8d02c64b8d02c64b8d02c64b8d02c6
    lastState: {}
    name: compile
    ready: false
    restartCount: 0
    started: false
    state:
      terminated:
        exitCode: 137
        finishedAt: "2026-01-02T03:09:04Z"
        reason: Error
        startedAt: "2026-01-02T03:04:09Z"
  - containerID: containerd://9f3c1e7a9f3c1e7a9f3c1e7a9f3c1e7a9f3c1e7a9f3c1e7a9f3c1e7a9f3c1e7a
    image: example.com/ci/upload:1.24.3
    imageID: example.com/ci/upload@sha256:4b8d02c64b8d02c64b8d02c64b8d02c64b8d02c64b8d02c64b8d02c64b8d02c6
    lastState: {}
    name: upload
    ready: false
    restartCount: 0
    started: false
    state:
      terminated:
        exitCode: 137
        finishedAt: "2026-01-02T03:09:04Z"
        reason: Error
        startedAt: "2026-01-02T03:04:09Z"
  hostIP: 10.0.3.17
  message: 'The node was low on resource: memory. Threshold quantity: 100Mi, available:
    52Mi. Container compile was using 1900Mi.'
  phase: Failed
  podIP: 10.244.3.91
  qosClass: Burstable
  reason: Evicted
  startTime: "2026-01-02T03:04:05Z"
