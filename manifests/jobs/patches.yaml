# Made from the chart by manifests/generate.sh. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: podgate
  namespace: "podgate-system"
  labels:
    app.kubernetes.io/name: podgate
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: podgate}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: podgate
  namespace: "podgate-system"
  labels:
    app.kubernetes.io/name: podgate
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: podgate}
  template:
    metadata:
      labels: {app.kubernetes.io/name: podgate}
    spec:
      serviceAccountName: podgate
      priorityClassName: podgate
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {app.kubernetes.io/name: podgate}
      containers:
      - name: podgate
        image: "localhost/podgate:0.1.0"
        imagePullPolicy: IfNotPresent
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 100m
            memory: 64Mi
        args:
        - run
        - "--frameworks=batch/job"
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
        ports:
        - {name: webhook, containerPort: 9443}
        - {name: admin, containerPort: 8080}
        readinessProbe:
          httpGet: {path: /readyz, port: admin}
          periodSeconds: 2
          timeoutSeconds: 2
        startupProbe:
          httpGet: {path: /healthz, port: admin}
          periodSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /healthz, port: admin}
          timeoutSeconds: 5
        terminationMessagePolicy: FallbackToLogsOnError
---
# podgate fills it in. It is listed here so that uninstalling removes it.
apiVersion: v1
kind: Secret
metadata:
  name: podgate-webhook-tls
  namespace: "podgate-system"
  labels:
    app.kubernetes.io/name: podgate
---
apiVersion: v1
kind: Service
metadata:
  name: podgate
  namespace: "podgate-system"
  labels:
    app.kubernetes.io/name: podgate
spec:
  selector: {app.kubernetes.io/name: podgate}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
  - {name: admin, port: 8080, targetPort: admin}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: podgate
  labels:
    app.kubernetes.io/name: podgate
  annotations:
    # AKS would add to each namespaceSelector, and the next upgrade would conflict with that.
    admissions.enforcer/disabled: "true"
webhooks:
- name: pods.podgate.dev
  admissionReviewVersions: [v1]
  failurePolicy: Fail
  sideEffects: None
  timeoutSeconds: 10
  clientConfig:
    service:
      name: podgate
      namespace: "podgate-system"
      path: /mutate
  reinvocationPolicy: IfNeeded
  namespaceSelector:
    matchLabels: {podgate.dev/managed: "true"}
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "podgate-system"]}
  rules:
  - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
# The dry run of a labelled Lease shows whether API servers can reach the webhook.
- name: probe.podgate.dev
  admissionReviewVersions: [v1]
  failurePolicy: Fail
  sideEffects: None
  timeoutSeconds: 10
  clientConfig:
    service:
      name: podgate
      namespace: "podgate-system"
      path: /mutate
  rules:
  - {operations: [CREATE], apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases]}
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: "podgate-system"}
  objectSelector:
    matchLabels: {podgate.dev/probe: "true"}
# The pods' gate is what guards the quota, so a Job may pass while podgate is down.
- name: jobs.podgate.dev
  admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: podgate
      namespace: podgate-system
      path: /mutate
  failurePolicy: Ignore
  sideEffects: None
  timeoutSeconds: 5
  reinvocationPolicy: IfNeeded
  namespaceSelector:
    matchLabels: {podgate.dev/managed: "true"}
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, "podgate-system"]}
  rules:
  - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
  matchConditions:
  - name: new-or-taken-over
    expression: >-
      request.operation == 'CREATE' || (object.spec.?runPolicy.orValue(object.spec).?suspend !=
      oldObject.spec.?runPolicy.orValue(oldObject.spec).?suspend &&
      object.metadata.?annotations['podgate.dev/suspended'].hasValue() &&
      object.metadata.?annotations['podgate.dev/reservation'] ==
      oldObject.metadata.?annotations['podgate.dev/reservation'])
