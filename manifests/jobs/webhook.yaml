- op: add
  path: /webhooks/-
  value:
    name: jobs.podgate.dev
    admissionReviewVersions: [v1]
    # The pods' gate is what guards the quota, so a Job may pass while podgate is down.
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service: {name: podgate, namespace: podgate-system, path: /mutate}
    reinvocationPolicy: IfNeeded
    rules:
    - {operations: [CREATE, UPDATE], apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
    namespaceSelector:
      matchLabels: {podgate.dev/managed: "true"}
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, podgate-system]}
    matchConditions:
    - name: new-or-taken-over
      expression: >-
        request.operation == 'CREATE' || (object.spec.?suspend != oldObject.spec.?suspend &&
        object.metadata.?annotations['podgate.dev/suspended'].hasValue() &&
        object.metadata.?annotations['podgate.dev/reservation'] ==
        oldObject.metadata.?annotations['podgate.dev/reservation'])
