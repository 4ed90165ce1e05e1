# Rendered from manifests/chart by "make manifests". Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: podlapse-system
  labels:
    app.kubernetes.io/name: podlapse
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
# Source: podlapse/templates/webhook.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podlapse-webhook
  namespace: "podlapse-system"
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/name: podlapse
spec:
  # Neither a single replica nor a broken one can block a drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: podlapse
      app.kubernetes.io/component: webhook
---
# Source: podlapse/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podlapse-webhook
  namespace: "podlapse-system"
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/name: podlapse
---
# Source: podlapse/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: podlapse-reaper
  namespace: "podlapse-system"
  labels:
    app.kubernetes.io/component: reaper
    app.kubernetes.io/name: podlapse
---
# Source: podlapse/templates/settings.yaml
# What the servers have been told, so that the commands give the same answers. To change it, change the chart's values.
apiVersion: v1
kind: ConfigMap
metadata:
  name: podlapse-settings
  namespace: "podlapse-system"
  labels:
    app.kubernetes.io/component: settings
    app.kubernetes.io/name: podlapse
data:
  settings.json: "{\"defaults\":[],\"excludedNamespaces\":[],\"runs\":false}"
---
# Source: podlapse/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podlapse-webhook
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/name: podlapse
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # To keep stamps and holds up to date. Admission policies bound the patch, and refuse every delete.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch, delete]
  # Owners, for their settings.
  - apiGroups: [""]
    resources: ["pods","replicationcontrollers"]
    verbs: [get, list, watch]
  - apiGroups: ["apps"]
    resources: ["daemonsets","deployments","replicasets","statefulsets"]
    verbs: [get, list, watch]
  - apiGroups: ["apps.kruise.io"]
    resources: ["advancedcronjobs","broadcastjobs","clonesets"]
    verbs: [get, list, watch]
  - apiGroups: ["argoproj.io"]
    resources: ["analysisruns","clusterworkflowtemplates","cronworkflows","experiments","rollouts","workflows","workflowartifactgctasks","workflowtemplates"]
    verbs: [get, list, watch]
  - apiGroups: ["batch"]
    resources: ["cronjobs","jobs"]
    verbs: [get, list, watch]
  - apiGroups: ["batch.volcano.sh"]
    resources: ["cronjobs","jobs"]
    verbs: [get, list, watch]
  - apiGroups: ["build.openshift.io"]
    resources: ["builds"]
    verbs: [get, list, watch]
  - apiGroups: ["flyte.lyft.com"]
    resources: ["flyteworkflows"]
    verbs: [get, list, watch]
  - apiGroups: ["flyte.org"]
    resources: ["taskactions"]
    verbs: [get, list, watch]
  - apiGroups: ["jobset.x-k8s.io"]
    resources: ["jobsets"]
    verbs: [get, list, watch]
  - apiGroups: ["keda.sh"]
    resources: ["scaledjobs"]
    verbs: [get, list, watch]
  - apiGroups: ["kubeflow.org"]
    resources: ["jaxjobs","mpijobs","paddlejobs","pytorchjobs","tfjobs","xgboostjobs"]
    verbs: [get, list, watch]
  - apiGroups: ["leaderworkerset.x-k8s.io"]
    resources: ["leaderworkersets"]
    verbs: [get, list, watch]
  - apiGroups: ["ray.io"]
    resources: ["raycronjobs","rayjobs"]
    verbs: [get, list, watch]
  - apiGroups: ["spark.apache.org"]
    resources: ["sparkapplications"]
    verbs: [get, list, watch]
  - apiGroups: ["sparkoperator.k8s.io"]
    resources: ["scheduledsparkapplications","sparkapplications"]
    verbs: [get, list, watch]
  - apiGroups: ["tekton.dev"]
    resources: ["pipelineruns","taskruns"]
    verbs: [get, list, watch]
  - apiGroups: ["trainer.kubeflow.org"]
    resources: ["trainjobs"]
    verbs: [get, list, watch]
---
# Source: podlapse/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podlapse-reaper
  labels:
    app.kubernetes.io/component: reaper
    app.kubernetes.io/name: podlapse
rules:
  # For the opt-in, the brake and a digest of the settings, which can only keep pods.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, delete]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # Owners, for their status.
  - apiGroups: [""]
    resources: ["pods","replicationcontrollers"]
    verbs: [get, list, watch]
  - apiGroups: ["apps"]
    resources: ["daemonsets","deployments","replicasets","statefulsets"]
    verbs: [get, list, watch]
  - apiGroups: ["apps.kruise.io"]
    resources: ["advancedcronjobs","broadcastjobs","clonesets"]
    verbs: [get, list, watch]
  - apiGroups: ["argoproj.io"]
    resources: ["analysisruns","clusterworkflowtemplates","cronworkflows","experiments","rollouts","workflows","workflowartifactgctasks","workflowtemplates"]
    verbs: [get, list, watch]
  - apiGroups: ["batch"]
    resources: ["cronjobs","jobs"]
    verbs: [get, list, watch]
  - apiGroups: ["batch.volcano.sh"]
    resources: ["cronjobs","jobs"]
    verbs: [get, list, watch]
  - apiGroups: ["build.openshift.io"]
    resources: ["builds"]
    verbs: [get, list, watch]
  - apiGroups: ["flyte.lyft.com"]
    resources: ["flyteworkflows"]
    verbs: [get, list, watch]
  - apiGroups: ["flyte.org"]
    resources: ["taskactions"]
    verbs: [get, list, watch]
  - apiGroups: ["jobset.x-k8s.io"]
    resources: ["jobsets"]
    verbs: [get, list, watch]
  - apiGroups: ["keda.sh"]
    resources: ["scaledjobs"]
    verbs: [get, list, watch]
  - apiGroups: ["kubeflow.org"]
    resources: ["jaxjobs","mpijobs","paddlejobs","pytorchjobs","tfjobs","xgboostjobs"]
    verbs: [get, list, watch]
  - apiGroups: ["leaderworkerset.x-k8s.io"]
    resources: ["leaderworkersets"]
    verbs: [get, list, watch]
  - apiGroups: ["ray.io"]
    resources: ["raycronjobs","rayjobs"]
    verbs: [get, list, watch]
  - apiGroups: ["spark.apache.org"]
    resources: ["sparkapplications"]
    verbs: [get, list, watch]
  - apiGroups: ["sparkoperator.k8s.io"]
    resources: ["scheduledsparkapplications","sparkapplications"]
    verbs: [get, list, watch]
  - apiGroups: ["tekton.dev"]
    resources: ["pipelineruns","taskruns"]
    verbs: [get, list, watch]
  - apiGroups: ["trainer.kubeflow.org"]
    resources: ["trainjobs"]
    verbs: [get, list, watch]
---
# Source: podlapse/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podlapse-webhook
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/name: podlapse
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podlapse-webhook}
subjects:
  - {kind: ServiceAccount, namespace: "podlapse-system", name: podlapse-webhook}
---
# Source: podlapse/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podlapse-reaper
  labels:
    app.kubernetes.io/component: reaper
    app.kubernetes.io/name: podlapse
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podlapse-reaper}
subjects:
  - {kind: ServiceAccount, namespace: "podlapse-system", name: podlapse-reaper}
---
# Source: podlapse/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podlapse-webhook
  namespace: "podlapse-system"
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/name: podlapse
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [podlapse-webhook]
    verbs: [get, update]
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # New cluster defaults and profiles show there before a rollout has brought them.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [podlapse-settings]
    verbs: [list, watch]
---
# Source: podlapse/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podlapse-reaper
  namespace: "podlapse-system"
  labels:
    app.kubernetes.io/component: reaper
    app.kubernetes.io/name: podlapse
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [podlapse-reaper]
    verbs: [get, update]
  # RBAC cannot limit a create by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  # It says how far the webhook has applied edits.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [podlapse-webhook]
    verbs: [list, watch]
---
# Source: podlapse/templates/settings.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: podlapse-reader
  namespace: "podlapse-system"
  labels:
    app.kubernetes.io/component: reader
    app.kubernetes.io/name: podlapse
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [podlapse-settings]
    verbs: [get]
  # They show whether deletes wait for the webhook.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [podlapse-webhook, podlapse-reaper]
    verbs: [get]
---
# Source: podlapse/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podlapse-webhook
  namespace: "podlapse-system"
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/name: podlapse
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podlapse-webhook}
subjects:
  - {kind: ServiceAccount, namespace: "podlapse-system", name: podlapse-webhook}
---
# Source: podlapse/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podlapse-reaper
  namespace: "podlapse-system"
  labels:
    app.kubernetes.io/component: reaper
    app.kubernetes.io/name: podlapse
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podlapse-reaper}
subjects:
  - {kind: ServiceAccount, namespace: "podlapse-system", name: podlapse-reaper}
---
# Source: podlapse/templates/settings.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: podlapse-reader
  namespace: "podlapse-system"
  labels:
    app.kubernetes.io/component: reader
    app.kubernetes.io/name: podlapse
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: podlapse-reader}
subjects: [{"apiGroup":"rbac.authorization.k8s.io","kind":"Group","name":"system:authenticated"}]
---
# Source: podlapse/templates/webhook.yaml
apiVersion: v1
kind: Service
metadata:
  name: podlapse-webhook
  namespace: "podlapse-system"
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/name: podlapse
spec:
  selector:
    app.kubernetes.io/name: podlapse
    app.kubernetes.io/component: webhook
  ports:
    - {name: https, port: 443, targetPort: https}
---
# Source: podlapse/templates/reaper.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podlapse-reaper
  namespace: "podlapse-system"
  labels:
    app.kubernetes.io/component: reaper
    app.kubernetes.io/name: podlapse
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: podlapse
      app.kubernetes.io/component: reaper
  template:
    metadata:
      labels:
        app.kubernetes.io/component: reaper
        app.kubernetes.io/name: podlapse
    spec:
      serviceAccountName: podlapse-reaper
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      nodeSelector: {"kubernetes.io/os":"linux"}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          # The pods that a rollout is replacing do not count.
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: podlapse
              app.kubernetes.io/component: reaper
      containers:
        - name: reaper
          image: "podlapse:0.3.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          resources: {"limits":{"memory":"256Mi"},"requests":{"cpu":"50m","memory":"64Mi"}}
          env: [{"name":"GOMEMLIMIT","value":"230MiB"}]
          command: [/usr/local/bin/podlapse-server]
          args:
            - reaper
            - --leader-elect
            - --wait-for-webhook
            - --install-namespace=podlapse-system
            - --metrics-listen=:8080
            - --max-deletes-per-second=100
            - --log-format=json
            - --log-level=info
          ports:
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
---
# Source: podlapse/templates/webhook.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podlapse-webhook
  namespace: "podlapse-system"
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/name: podlapse
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: podlapse
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/component: webhook
        app.kubernetes.io/name: podlapse
    spec:
      serviceAccountName: podlapse-webhook
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      nodeSelector: {"kubernetes.io/os":"linux"}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          # The pods that a rollout is replacing do not count.
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: podlapse
              app.kubernetes.io/component: webhook
      containers:
        - name: webhook
          image: "podlapse:0.3.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          resources: {"limits":{"memory":"512Mi"},"requests":{"cpu":"50m","memory":"64Mi"}}
          env: [{"name":"GOMEMLIMIT","value":"460MiB"}]
          command: [/usr/local/bin/podlapse-server]
          args:
            - webhook
            - --listen=:9443
            - --cert-dir=/etc/podlapse/certs
            - --metrics-listen=:8080
            - --leader-elect
            - --install-namespace=podlapse-system
            - --settings-digest=e3b0c44298fc1c14
            - --log-format=json
            - --log-level=info
          ports:
            - {name: https, containerPort: 9443}
            - {name: metrics, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          volumeMounts:
            - {name: certs, mountPath: /etc/podlapse/certs, readOnly: true}
      volumes:
        - name: certs
          secret: {secretName: "podlapse-webhook-tls"}
---
# Source: podlapse/templates/mutating-webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: podlapse
  labels:
    admissions.enforcer/disabled: "true"
    app.kubernetes.io/component: webhook
    app.kubernetes.io/name: podlapse
  annotations:
    cert-manager.io/inject-ca-from: podlapse-system/podlapse-webhook
webhooks:
  # IfNeeded, because a later webhook may add the owner, as Spark's does.
  - name: stamp.podlapse.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "podlapse-system", name: podlapse-webhook, path: /stamp}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    namespaceSelector:
      matchExpressions:
        - {key: podlapse.io/enabled, operator: Exists}
        - key: podlapse.io/enabled
          operator: NotIn
          values: ["false","False","FALSE","no","No","NO","off","Off","OFF","disabled","Disabled","DISABLED"]
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","podlapse-system"]
  # A copied pod brings its stamp into a namespace that has not opted in.
  - name: unstamp.podlapse.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "podlapse-system", name: podlapse-webhook, path: /unstamp}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    namespaceSelector:
      matchExpressions:
        - key: podlapse.io/enabled
          operator: NotIn
          values: ["true","True","TRUE","yes","Yes","YES","on","On","ON","enabled","Enabled","ENABLED","dry-run","Dry-Run","Dry-run","DRY-RUN"]
    objectSelector:
      matchExpressions:
        - {key: podlapse.io/reap, operator: Exists}
  # An entry of its own, because a selector has no "or".
  - name: unstamp-excluded.podlapse.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "podlapse-system", name: podlapse-webhook, path: /unstamp}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    namespaceSelector:
      matchExpressions:
        - key: podlapse.io/enabled
          operator: In
          values: ["true","True","TRUE","yes","Yes","YES","on","On","ON","enabled","Enabled","ENABLED","dry-run","Dry-Run","Dry-run","DRY-RUN"]
        - key: kubernetes.io/metadata.name
          operator: In
          values: ["kube-system","podlapse-system"]
    objectSelector:
      matchExpressions:
        - {key: podlapse.io/reap, operator: Exists}
  # Fail, or a stamp could be forged while the webhook is down.
  - name: restamp.podlapse.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "podlapse-system", name: podlapse-webhook, path: /restamp}
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    objectSelector:
      matchExpressions:
        - {key: podlapse.io/reap, operator: Exists}
    matchConditions:
      - name: changes-our-keys
        expression: |-
          !has(object.metadata.deletionTimestamp) && [
            [object.metadata.?annotations.orValue({}), oldObject.metadata.?annotations.orValue({})],
            [object.metadata.?labels.orValue({}), oldObject.metadata.?labels.orValue({})]
          ].exists(p, p[0] != p[1] && p.exists(m, m.exists(k,
            k.startsWith('podlapse.io/') && !(k in ['podlapse.io/hold', 'podlapse.io/run-hold', 'podlapse.io/archived']) && p[0][?k] != p[1][?k])))
      - name: not-a-refresh
        expression: "!(dyn(request.options).?fieldManager.orValue('') == 'podlapse-refresh')"
  # A path of its own, so that a replica of an earlier release refuses it, and applies no shorter setting.
  - name: refresh.podlapse.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "podlapse-system", name: podlapse-webhook, path: /refresh}
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    objectSelector:
      matchExpressions:
        - {key: podlapse.io/reap, operator: Exists}
    matchConditions:
      - name: is-a-refresh
        expression: "dyn(request.options).?fieldManager.orValue('') == 'podlapse-refresh'"
  # A status write can change annotations too. Ignore, so that no kubelet is ever blocked.
  - name: restamp-status.podlapse.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "podlapse-system", name: podlapse-webhook, path: /restamp}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods/status]}
    objectSelector:
      matchExpressions:
        - {key: podlapse.io/reap, operator: Exists}
    matchConditions:
      - name: changes-our-keys
        expression: |-
          !has(object.metadata.deletionTimestamp) && [
            [object.metadata.?annotations.orValue({}), oldObject.metadata.?annotations.orValue({})],
            [object.metadata.?labels.orValue({}), oldObject.metadata.?labels.orValue({})]
          ].exists(p, p[0] != p[1] && p.exists(m, m.exists(k,
            k.startsWith('podlapse.io/') && !(k in ['podlapse.io/hold', 'podlapse.io/run-hold', 'podlapse.io/archived']) && p[0][?k] != p[1][?k])))
  # Any replica gives a held pod its second owner, before the pod's Job can finish. Ignore, so that no Job is ever blocked.
  - name: hold.podlapse.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "podlapse-system", name: podlapse-webhook, path: /hold}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 3
    rules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    namespaceSelector:
      matchExpressions:
        - {key: podlapse.io/enabled, operator: Exists}
        - key: podlapse.io/enabled
          operator: NotIn
          values: ["false","False","FALSE","no","No","NO","off","Off","OFF","disabled","Disabled","DISABLED"]
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","podlapse-system"]
    # One condition, since the API server evaluates them all, and the last term is costly. That term is for
    # OwnerReferencesPermissionEnforcement, which refuses a change of owners by anyone who may not delete the pod.
    matchConditions:
      - name: a-held-pod-needs-its-second-owner
        expression: |-
          (object.metadata.?annotations[?'podlapse.io/hold'].hasValue() ||
            object.metadata.?annotations[?'hold.podlapse.io/run-is-held'].hasValue() ||
            object.metadata.?labels[?'podlapse.io/hold'].hasValue()) &&
          !has(object.metadata.deletionTimestamp) && object.?status.?phase.orValue('') in ['Succeeded', 'Failed'] &&
          (object.metadata.?annotations[?'podlapse.io/hold'] != oldObject.metadata.?annotations[?'podlapse.io/hold'] ||
            object.metadata.?labels[?'podlapse.io/hold'] != oldObject.metadata.?labels[?'podlapse.io/hold'] ||
            [object, oldObject].map(o, 'batch.kubernetes.io/job-tracking' in o.metadata.?finalizers.orValue([])) == [false, true]) &&
          authorizer.requestResource.check('delete').allowed()
  - name: job-ttl.podlapse.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "podlapse-system", name: podlapse-webhook, path: /job-ttl}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    rules:
      - {operations: [CREATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
    namespaceSelector:
      matchExpressions:
        - {key: podlapse.io/enabled, operator: Exists}
        - key: podlapse.io/enabled
          operator: NotIn
          values: ["false","False","FALSE","no","No","NO","off","Off","OFF","disabled","Disabled","DISABLED"]
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","podlapse-system"]
    matchConditions:
      - name: has-no-ttl
        expression: "!has(object.spec.ttlSecondsAfterFinished)"
  # The entries for runs have no rules while runs are off. They cannot come and go, since
  # cert-manager's injector co-owns each entry, and would leave an invalid stub of one that went.
  - name: stamp-run.podlapse.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "podlapse-system", name: podlapse-webhook, path: /stamp-run}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 3
    reinvocationPolicy: IfNeeded
    
    namespaceSelector:
      matchExpressions:
        - {key: podlapse.io/enabled, operator: Exists}
        - key: podlapse.io/enabled
          operator: NotIn
          values: ["false","False","FALSE","no","No","NO","off","Off","OFF","disabled","Disabled","DISABLED"]
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","podlapse-system"]
  - name: unstamp-run.podlapse.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "podlapse-system", name: podlapse-webhook, path: /unstamp-run}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 3
    
    namespaceSelector:
      matchExpressions:
        - key: podlapse.io/enabled
          operator: NotIn
          values: ["true","True","TRUE","yes","Yes","YES","on","On","ON","enabled","Enabled","ENABLED","dry-run","Dry-Run","Dry-run","DRY-RUN"]
    objectSelector:
      matchExpressions:
        - {key: podlapse.io/reap-run, operator: Exists}
  # Fail, or a stamp could be forged while the webhook is down. No operator writes one.
  # It comes before the next entry, whose own patch it would else match.
  - name: forged-run.podlapse.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "podlapse-system", name: podlapse-webhook, path: /restamp-run}
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 3
    
    matchConditions:
      - name: writes-a-stamp
        expression: |-
          !has(object.metadata.deletionTimestamp) && object.metadata.?annotations[?'podlapse.io/run-policy'].hasValue() &&
          object.metadata.?annotations[?'podlapse.io/run-policy'] != oldObject.metadata.?annotations[?'podlapse.io/run-policy']
      - name: not-a-refresh
        expression: "!(dyn(request.options).?fieldManager.orValue('') == 'podlapse-refresh')"
  # Ignore, since an operator whose update is refused hangs its run.
  - name: restamp-run.podlapse.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "podlapse-system", name: podlapse-webhook, path: /restamp-run}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 3
    
    matchConditions:
      - name: changes-our-keys
        expression: |-
          !has(object.metadata.deletionTimestamp) && ['labels', 'annotations'].map(field,
            [object, oldObject].map(o, o.metadata[?field].orValue({}))
          ).exists(p, p[0] != p[1] && p.exists(m, m.exists(k, k.startsWith('podlapse.io/') && k != 'podlapse.io/archived' && p[0][?k] != p[1][?k])))
      - name: not-a-refresh
        expression: "!(dyn(request.options).?fieldManager.orValue('') == 'podlapse-refresh')"
  - name: refresh-run.podlapse.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "podlapse-system", name: podlapse-webhook, path: /refresh}
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 3
    
    matchConditions:
      - name: is-a-refresh
        expression: "dyn(request.options).?fieldManager.orValue('') == 'podlapse-refresh'"
---
# Source: podlapse/templates/validating-webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: podlapse
  labels:
    admissions.enforcer/disabled: "true"
    app.kubernetes.io/component: webhook
    app.kubernetes.io/name: podlapse
  annotations:
    cert-manager.io/inject-ca-from: podlapse-system/podlapse-webhook
webhooks:
  - name: validate-namespaces.podlapse.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "podlapse-system", name: podlapse-webhook, path: /validate}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 3
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [namespaces]}
    matchConditions:
      - name: changes-our-keys
        expression: |-
          ['labels', 'annotations'].map(field,
            [object, oldObject].map(o, o == null ? {} : o.metadata[?field].orValue({}))
          ).exists(p, p[0] != p[1] && p.exists(m, m.exists(k, k.startsWith('podlapse.io/') && k != 'podlapse.io/archived' && p[0][?k] != p[1][?k])))
  - name: validate-workloads.podlapse.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "podlapse-system", name: podlapse-webhook, path: /validate}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 3
    rules:
      - operations: [CREATE, UPDATE]
        apiGroups: [""]
        apiVersions: ["*"]
        resources: ["replicationcontrollers"]
      - operations: [CREATE, UPDATE]
        apiGroups: ["apps"]
        apiVersions: ["*"]
        resources: ["daemonsets","deployments","replicasets","statefulsets"]
      - operations: [CREATE, UPDATE]
        apiGroups: ["apps.kruise.io"]
        apiVersions: ["*"]
        resources: ["advancedcronjobs","broadcastjobs","clonesets"]
      - operations: [CREATE, UPDATE]
        apiGroups: ["argoproj.io"]
        apiVersions: ["*"]
        resources: ["analysisruns","clusterworkflowtemplates","cronworkflows","experiments","rollouts","workflows","workflowartifactgctasks","workflowtemplates"]
      - operations: [CREATE, UPDATE]
        apiGroups: ["batch"]
        apiVersions: ["*"]
        resources: ["cronjobs","jobs"]
      - operations: [CREATE, UPDATE]
        apiGroups: ["batch.volcano.sh"]
        apiVersions: ["*"]
        resources: ["cronjobs","jobs"]
      - operations: [CREATE, UPDATE]
        apiGroups: ["build.openshift.io"]
        apiVersions: ["*"]
        resources: ["builds"]
      - operations: [CREATE, UPDATE]
        apiGroups: ["flyte.lyft.com"]
        apiVersions: ["*"]
        resources: ["flyteworkflows"]
      - operations: [CREATE, UPDATE]
        apiGroups: ["flyte.org"]
        apiVersions: ["*"]
        resources: ["taskactions"]
      - operations: [CREATE, UPDATE]
        apiGroups: ["jobset.x-k8s.io"]
        apiVersions: ["*"]
        resources: ["jobsets"]
      - operations: [CREATE, UPDATE]
        apiGroups: ["keda.sh"]
        apiVersions: ["*"]
        resources: ["scaledjobs"]
      - operations: [CREATE, UPDATE]
        apiGroups: ["kubeflow.org"]
        apiVersions: ["*"]
        resources: ["jaxjobs","mpijobs","paddlejobs","pytorchjobs","tfjobs","xgboostjobs"]
      - operations: [CREATE, UPDATE]
        apiGroups: ["leaderworkerset.x-k8s.io"]
        apiVersions: ["*"]
        resources: ["leaderworkersets"]
      - operations: [CREATE, UPDATE]
        apiGroups: ["ray.io"]
        apiVersions: ["*"]
        resources: ["raycronjobs","rayjobs"]
      - operations: [CREATE, UPDATE]
        apiGroups: ["spark.apache.org"]
        apiVersions: ["*"]
        resources: ["sparkapplications"]
      - operations: [CREATE, UPDATE]
        apiGroups: ["sparkoperator.k8s.io"]
        apiVersions: ["*"]
        resources: ["scheduledsparkapplications","sparkapplications"]
      - operations: [CREATE, UPDATE]
        apiGroups: ["tekton.dev"]
        apiVersions: ["*"]
        resources: ["pipelineruns","taskruns"]
      - operations: [CREATE, UPDATE]
        apiGroups: ["trainer.kubeflow.org"]
        apiVersions: ["*"]
        resources: ["trainjobs"]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","podlapse-system"]
    matchConditions:
      - name: changes-our-keys
        expression: |-
          [
            ['metadata'],
            ['spec', 'template', 'metadata'],
            ['spec', 'jobTemplate', 'metadata'],
            ['spec', 'jobTemplate', 'spec', 'template', 'metadata'],
            ['spec', 'podMetadata'],
            ['spec', 'workflowMetadata'],
            ['spec', 'workflowSpec', 'workflowMetadata'],
            ['spec', 'workflowSpec', 'podMetadata'],
            ['spec', 'driver'],
            ['spec', 'executor'],
            ['spec', 'template', 'driver'],
            ['spec', 'template', 'executor']
          ].map(path,
            [object, oldObject]
              .map(o, size(path) > 0 && type(o) == map ? o[?path[0]].orValue(dyn({})) : o)
              .map(o, size(path) > 1 && type(o) == map ? o[?path[1]].orValue(dyn({})) : o)
              .map(o, size(path) > 2 && type(o) == map ? o[?path[2]].orValue(dyn({})) : o)
              .map(o, size(path) > 3 && type(o) == map ? o[?path[3]].orValue(dyn({})) : o)
              .map(o, size(path) > 4 && type(o) == map ? o[?path[4]].orValue(dyn({})) : o)
              .map(o, type(o) == map ? o : dyn({}))
          ).exists(metadata, metadata[0] != metadata[1] && ['labels', 'annotations'].map(field,
            metadata.map(m, m[?field].orValue(dyn({}))).map(m, type(m) == map ? m : dyn({}))
          ).exists(p, p[0] != p[1] && p.exists(m, m.exists(k, k.startsWith('podlapse.io/') && k != 'podlapse.io/archived' && p[0][?k] != p[1][?k]))))
          || [
            ['spec', 'selector'],
            ['spec', 'jobTemplate', 'spec', 'selector']
          ].map(path,
            [object, oldObject]
              .map(o, size(path) > 0 && type(o) == map ? o[?path[0]].orValue(dyn({})) : o)
              .map(o, size(path) > 1 && type(o) == map ? o[?path[1]].orValue(dyn({})) : o)
              .map(o, size(path) > 2 && type(o) == map ? o[?path[2]].orValue(dyn({})) : o)
              .map(o, size(path) > 3 && type(o) == map ? o[?path[3]].orValue(dyn({})) : o)
              .map(o, type(o) == map ? o : dyn({}))
          ).exists(selectors, selectors[0] != selectors[1] && [
            selectors.map(s, dyn(s[?'podlapse.io/reap'])),
            selectors.map(s, s[?'matchLabels'].orValue(dyn({})))
              .map(m, dyn(type(m) == map ? m[?'podlapse.io/reap'] : optional.none())),
            selectors.map(s, s[?'matchExpressions'].orValue(dyn([])))
              .map(l, dyn(type(l) == list ? l.filter(e, type(e) == map && has(e.key) && e.key == 'podlapse.io/reap') : []))
          ].exists(p, p[0] != p[1]))
  - name: validate-hold.podlapse.io
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: "podlapse-system", name: podlapse-webhook, path: /validate}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 3
    rules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    matchConditions:
      - name: changes-the-hold
        expression: |-
          object.metadata.?annotations[?'podlapse.io/hold'] != oldObject.metadata.?annotations[?'podlapse.io/hold']
---
# Source: podlapse/templates/certificates.yaml
# A lasting CA, so that renewing the serving certificate does not change what the API server trusts.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: podlapse-ca
  namespace: "podlapse-system"
  labels:
    app.kubernetes.io/component: ca
    app.kubernetes.io/name: podlapse
spec:
  isCA: true
  commonName: podlapse CA
  secretName: podlapse-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: podlapse-self-signed}
---
# Source: podlapse/templates/certificates.yaml
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: podlapse-webhook
  namespace: "podlapse-system"
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/name: podlapse
spec:
  secretName: "podlapse-webhook-tls"
  dnsNames:
    - podlapse-webhook.podlapse-system.svc
  usages: [digital signature, server auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef: {kind: Issuer, name: podlapse-ca}
---
# Source: podlapse/templates/certificates.yaml
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: podlapse-self-signed
  namespace: "podlapse-system"
  labels:
    app.kubernetes.io/component: self-signed
    app.kubernetes.io/name: podlapse
spec:
  selfSigned: {}
---
# Source: podlapse/templates/certificates.yaml
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: podlapse-ca
  namespace: "podlapse-system"
  labels:
    app.kubernetes.io/component: ca
    app.kubernetes.io/name: podlapse
spec:
  ca: {secretName: podlapse-ca}
---
# Source: podlapse/templates/webhook-policy.yaml
# RBAC cannot limit a patch to some fields. Unconfined, this account could change any pod's image.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podlapse-webhook
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/name: podlapse
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  matchConditions:
    - name: by-the-webhook
      expression: request.userInfo.username == 'system:serviceaccount:podlapse-system:podlapse-webhook'
  validations:
    - reason: Forbidden
      message: the webhook may not change a pod's spec
      expression: object.spec == oldObject.spec
    - reason: Forbidden
      message: the webhook may not change a pod's finalizers
      expression: object.metadata.?finalizers == oldObject.metadata.?finalizers
    - reason: Forbidden
      message: the webhook may not change a pod's generateName
      expression: object.metadata.?generateName == oldObject.metadata.?generateName
    # A reference with another UID would have the garbage collector delete the pod.
    - reason: Forbidden
      message: of a pod's ownerReferences, the webhook may change only the one to its Namespace
      expression: |-
        [[object, oldObject].map(o, o.metadata.?ownerReferences.orValue([]).filter(r, !(
          r.apiVersion == 'v1' && r.kind == 'Namespace' && r.name == request.namespace &&
          r.uid == dyn(namespaceObject.metadata).uid && !has(r.controller) && !has(r.blockOwnerDeletion)
        )))].all(others, others[0] == others[1])
    - reason: Forbidden
      message: of a pod's annotations, the webhook may change only podlapse.io/cleanup-policy and podlapse.io/run-hold and hold.podlapse.io/outlives and hold.podlapse.io/run-is-held
      expression: |-
        [object.metadata.?annotations.orValue({}), oldObject.metadata.?annotations.orValue({})].all(m, m.all(k,
          k in ["podlapse.io/cleanup-policy","podlapse.io/run-hold","hold.podlapse.io/outlives","hold.podlapse.io/run-is-held"] || object.metadata.?annotations[?k] == oldObject.metadata.?annotations[?k]))
    - reason: Forbidden
      message: of a pod's labels, the webhook may change only podlapse.io/reap
      expression: |-
        [object.metadata.?labels.orValue({}), oldObject.metadata.?labels.orValue({})].all(m, m.all(k,
          k in ["podlapse.io/reap"] || object.metadata.?labels[?k] == oldObject.metadata.?labels[?k]))
---
# Source: podlapse/templates/webhook-policy.yaml
# Where OwnerReferencesPermissionEnforcement is on, only an account that has the right to delete a pod
# may change its owner references. So the webhook has that right, and this policy takes its use away.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podlapse-webhook-deletes
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/name: podlapse
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [DELETE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
  matchConditions:
    - name: by-the-webhook
      expression: request.userInfo.username == 'system:serviceaccount:podlapse-system:podlapse-webhook'
  validations:
    - reason: Forbidden
      message: the webhook may not delete a pod
      expression: "false"
---
# Source: podlapse/templates/webhook-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podlapse-webhook
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/name: podlapse
spec:
  policyName: podlapse-webhook
  validationActions: [Deny]
---
# Source: podlapse/templates/webhook-policy.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podlapse-webhook-deletes
  labels:
    app.kubernetes.io/component: webhook
    app.kubernetes.io/name: podlapse
spec:
  policyName: podlapse-webhook-deletes
  validationActions: [Deny]
