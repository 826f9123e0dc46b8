# What tenants may not do to pods and Jobs in opted-in namespaces, and what podgate may not do to
# Jobs. The former gives way to whoever may use the verb `override` on `reservations.podgate.dev` in
# the whole cluster: podgate and administrators.
#
# The binary embeds this file for --webhook-url, so it must stay plain YAML. Both it and the chart
# turn a comment that begins "Each other kind" into a rule for each kind that podgate suspends.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podgate
  labels:
    app.kubernetes.io/name: podgate
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        podgate.dev/managed: "true"
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [pods, pods/status]
  # Status updates and podgate's own writes end here, which spares the API server the rules below.
  matchConditions:
  - name: a-tenant-edits-metadata-or-gates
    expression: |-
      (object.metadata.?labels != oldObject.metadata.?labels ||
       object.metadata.?annotations != oldObject.metadata.?annotations ||
       object.spec.?schedulingGates != oldObject.spec.?schedulingGates) &&
      !authorizer.group('podgate.dev').resource('reservations').check('override').allowed()
  variables:
  - name: wasGated
    expression: oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == 'podgate.dev/quota')
  - name: wasReleased
    expression: oldObject.metadata.?annotations['podgate.dev/reservation'].hasValue()
  - name: changed
    expression: |-
      ['podgate.dev/managed', 'podgate.dev/reservation', 'podgate.dev/waiting',
       'kueue.x-k8s.io/queue-name', 'kueue.x-k8s.io/max-exec-time-seconds',
       'kueue.x-k8s.io/pod-group-name', 'kueue.x-k8s.io/pod-group-total-count'].filter(key,
        object.metadata.?labels[key] != oldObject.metadata.?labels[key] ||
        object.metadata.?annotations[key] != oldObject.metadata.?annotations[key])
  validations:
  - expression: |-
      !variables.wasGated ||
      object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'podgate.dev/quota')
    reason: Forbidden
    message: >-
      the scheduling gate podgate.dev/quota is removed when the pod's quota is reserved; the
      annotation podgate.dev/waiting says why it waits, and an administrator can run `podgate release`
  - expression: |-
      !variables.changed.exists(key, key.startsWith('podgate.dev/'))
    reason: Forbidden
    messageExpression: |-
      variables.changed.filter(key, key.startsWith('podgate.dev/'))[0] +
      ' is podgate\'s record of this pod; leave it as it is'
  - expression: |-
      !variables.wasReleased ||
      !variables.changed.exists(key, key.startsWith('kueue.x-k8s.io/'))
    reason: Forbidden
    messageExpression: |-
      variables.changed.filter(key, key.startsWith('kueue.x-k8s.io/'))[0] +
      ' cannot change once the pod is released; create a new pod instead'
  - expression: |-
      !variables.wasReleased ||
      object.metadata.?labels['kueue.x-k8s.io/priority-class'].hasValue() ==
      oldObject.metadata.?labels['kueue.x-k8s.io/priority-class'].hasValue()
    reason: Forbidden
    message: >-
      kueue.x-k8s.io/priority-class cannot be added or removed once the pod is released; create a new
      pod instead
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podgate
  labels:
    app.kubernetes.io/name: podgate
spec:
  policyName: podgate
  validationActions: [Deny]
---
# A later webhook can undo podgate's patch. This holds only while podgate's webhook is registered, so
# deleting that in an emergency lets pods be created again.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podgate-gate
  labels:
    app.kubernetes.io/name: podgate
spec:
  failurePolicy: Fail
  paramKind:
    apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
  matchConstraints:
    namespaceSelector:
      matchLabels:
        podgate.dev/managed: "true"
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CREATE]
      resources: [pods]
  validations:
  # After the patch itself come the webhook's own exceptions: mirror pods, and exempt namespaces.
  - expression: |-
      (object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'podgate.dev/quota') &&
       object.metadata.?labels['podgate.dev/managed'].orValue('') == 'true' &&
       !object.metadata.?annotations['podgate.dev/reservation'].hasValue()) ||
      (object.metadata.?annotations['kubernetes.io/config.mirror'].hasValue() &&
       request.userInfo.username.startsWith('system:node:') &&
       'system:nodes' in request.userInfo.?groups.orValue([])) ||
      !params.?webhooks.orValue([]).exists(w, w.name == 'pods.podgate.dev' &&
        !w.namespaceSelector.?matchExpressions.orValue([]).exists(e, e.operator == 'NotIn' &&
          e.key == 'kubernetes.io/metadata.name' && request.namespace in e.values))
    reason: Forbidden
    message: >-
      another mutating webhook has removed the scheduling gate podgate.dev/quota or the label
      podgate.dev/managed, or added podgate's record; have it add to those lists, and not replace them
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podgate-gate
  labels:
    app.kubernetes.io/name: podgate
spec:
  policyName: podgate-gate
  validationActions: [Deny]
  paramRef:
    name: podgate
    parameterNotFoundAction: Allow
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podgate-bindings
  labels:
    app.kubernetes.io/name: podgate
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        podgate.dev/managed: "true"
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CREATE]
      resources: [bindings, pods/binding]
  variables:
  - name: override
    expression: authorizer.group('podgate.dev').resource('reservations').check('override').allowed()
  # Some copy the pod's own annotations into the Binding, and a policy cannot read the pod to compare.
  - name: isClusterScheduler
    expression: |-
      authorizer.group('').resource('pods').subresource('binding').check('create').allowed() ||
      authorizer.group('').resource('bindings').check('create').allowed()
  validations:
  - expression: |-
      [object.metadata.?labels.orValue({}), object.metadata.?annotations.orValue({})].all(entries,
        !entries.exists(key, key.startsWith('podgate.dev/') || key.startsWith('kueue.x-k8s.io/'))) ||
      variables.isClusterScheduler || variables.override
    reason: Forbidden
    message: >-
      a Binding's labels and annotations are copied to its pod; remove those under podgate.dev/ and
      kueue.x-k8s.io/
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podgate-bindings
  labels:
    app.kubernetes.io/name: podgate
spec:
  policyName: podgate-bindings
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podgate-namespaces
  labels:
    app.kubernetes.io/name: podgate
spec:
  failurePolicy: Fail
  matchConstraints:
    # Unlike a namespaceSelector, this also looks at the labels before the change.
    objectSelector:
      matchLabels:
        podgate.dev/managed: "true"
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [namespaces, namespaces/status, namespaces/finalize]
  variables:
  - name: override
    expression: authorizer.group('podgate.dev').resource('reservations').check('override').allowed()
  validations:
  - expression: |-
      object.metadata.?labels['podgate.dev/managed'].orValue('') == 'true' || variables.override
    reason: Forbidden
    message: the label podgate.dev/managed puts this namespace under quota; ask an administrator to remove it
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podgate-namespaces
  labels:
    app.kubernetes.io/name: podgate
spec:
  policyName: podgate-namespaces
  validationActions: [Deny]
---
# Evaluated once for each ClusterQueue; only the one in the pod's record has a say.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podgate-resize
  labels:
    app.kubernetes.io/name: podgate
spec:
  failurePolicy: Fail
  paramKind:
    apiVersion: kueue.x-k8s.io/v1beta2
    kind: ClusterQueue
  matchConstraints:
    namespaceSelector:
      matchLabels:
        podgate.dev/managed: "true"
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [pods/resize]
  matchConditions:
  - name: charged-to-this-queue
    expression: |-
      oldObject.metadata.?annotations['podgate.dev/reservation'].orValue('')
        .contains('"clusterQueue":"' + params.metadata.name + '"')
  variables:
  - name: override
    expression: authorizer.group('podgate.dev').resource('reservations').check('override').allowed()
  # Each of these lists the requests of the pod itself and of its containers, by name.
  - name: before
    expression: |-
      [dyn({'name': dyn(''), 'requests': dyn(oldObject.spec).?resources.?requests.orValue({})})] +
      (oldObject.spec.containers + oldObject.spec.?initContainers.orValue([])).map(c,
        dyn({'name': dyn(c.name), 'requests': dyn(c).?resources.?requests.orValue({})}))
  - name: after
    expression: |-
      [dyn({'name': dyn(''), 'requests': dyn(object.spec).?resources.?requests.orValue({})})] +
      (object.spec.containers + object.spec.?initContainers.orValue([])).map(c,
        dyn({'name': dyn(c.name), 'requests': dyn(c).?resources.?requests.orValue({})}))
  - name: grows
    expression: |-
      variables.after.exists(new, variables.before.exists(old, new.name == old.name &&
        new.requests.exists(resource, quantity(new.requests[resource])
          .isGreaterThan(quantity(old.requests[?resource].orValue('0'))))))
  validations:
  - expression: |-
      !variables.grows || params.metadata.?annotations['podgate.dev/resize'].orValue('') == 'Allow' ||
      variables.override
    reason: Forbidden
    messageExpression: |-
      'a released pod may not request more than it reserved; create a larger pod, or have ClusterQueue ' +
      params.metadata.name + ' annotated podgate.dev/resize: Allow'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podgate-resize
  labels:
    app.kubernetes.io/name: podgate
spec:
  policyName: podgate-resize
  validationActions: [Deny]
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podgate-jobs
  labels:
    app.kubernetes.io/name: podgate
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        podgate.dev/managed: "true"
    resourceRules:
    - apiGroups: [batch]
      apiVersions: [v1]
      operations: [CREATE, UPDATE]
      resources: [jobs, jobs/status]
    # Each other kind of job: {apiVersions: ["*"], operations: [CREATE, UPDATE]}
  variables:
  - name: isSuspended
    expression: |-
      [dyn(oldObject), dyn(object)].map(job, job != null && has(job.spec) &&
        job.spec.?runPolicy.orValue(job.spec).?suspend.orValue(false) == true)
  - name: override
    expression: authorizer.group('podgate.dev').resource('reservations').check('override').allowed()
  - name: after
    expression: object.metadata.?annotations.orValue({})
  - name: before
    expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
  - name: keepsRecord
    expression: variables.after[?'podgate.dev/reservation'] == variables.before[?'podgate.dev/reservation']
  validations:
  - expression: variables.keepsRecord || variables.override
    reason: Forbidden
    message: podgate.dev/reservation is podgate's record of this Job; leave it as it is, and out of a new Job
  # A new Job is queued with or without the mark, and taking the mark off only pauses a Job.
  - expression: |-
      oldObject == null || !('podgate.dev/suspended' in variables.after) ||
      variables.after[?'podgate.dev/suspended'] == variables.before[?'podgate.dev/suspended'] ||
      variables.override
    reason: Forbidden
    message: only podgate sets podgate.dev/suspended; to queue a paused Job, set spec.suspend to false
  # The webhook takes the mark off, unless podgate is down.
  - expression: |-
      oldObject == null || !('podgate.dev/suspended' in variables.after) || !variables.keepsRecord ||
      variables.isSuspended[0] || !variables.isSuspended[1]
    reason: Forbidden
    message: podgate would undo this pause; remove the annotation podgate.dev/suspended in the same edit
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podgate-jobs
  labels:
    app.kubernetes.io/name: podgate
spec:
  policyName: podgate-jobs
  validationActions: [Deny]
---
# Whoever may patch a Job could run any program in any namespace. This holds podgate, and anybody
# else who has its right to override but may not create Jobs, to suspending and resuming.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: podgate-job-edits
  labels:
    app.kubernetes.io/name: podgate
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [batch]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [jobs]
    # Each other kind of job: {apiVersions: ["*"], operations: [UPDATE]}
  matchConditions:
  - name: podgate-edits-a-job
    expression: |-
      authorizer.group('podgate.dev').resource('reservations').check('override').allowed() &&
      !authorizer.group(request.resource.group).resource(request.resource.resource)
        .namespace(request.namespace).check('create').allowed()
  variables:
  - name: specs
    expression: "[dyn(object.spec), dyn(oldObject.spec)]"
  # Kubeflow's kinds have their `suspend` in here.
  - name: runPolicies
    expression: variables.specs.map(spec, spec.?runPolicy.orValue({}))
  - name: annotations
    expression: "[object.metadata.?annotations.orValue({}), oldObject.metadata.?annotations.orValue({})]"
  validations:
  - expression: |-
      variables.specs.all(spec, spec.all(field, field in ['suspend', 'runPolicy'] ||
        variables.specs[0][?field] == variables.specs[1][?field])) &&
      variables.runPolicies.all(policy, policy.all(field, field == 'suspend' ||
        variables.runPolicies[0][?field] == variables.runPolicies[1][?field])) &&
      variables.annotations.all(entries, entries.all(key,
        key in ['podgate.dev/suspended', 'podgate.dev/reservation', 'podgate.dev/waiting'] ||
        variables.annotations[0][?key] == variables.annotations[1][?key])) &&
      object.metadata.?labels == oldObject.metadata.?labels &&
      dyn(object.metadata).?ownerReferences == dyn(oldObject.metadata).?ownerReferences &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers
    reason: Forbidden
    message: podgate may change only spec.suspend and its own annotations on a Job
  - expression: |-
      namespaceObject.metadata.?labels['podgate.dev/managed'].orValue('') == 'true' ||
      oldObject.metadata.?annotations['podgate.dev/suspended'].hasValue()
    reason: Forbidden
    message: outside the namespaces that have opted in, podgate may edit only a Job that it has suspended
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: podgate-job-edits
  labels:
    app.kubernetes.io/name: podgate
spec:
  policyName: podgate-job-edits
  validationActions: [Deny]
