---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: podgate
  name: clusterqueues.kueue.x-k8s.io
spec:
  conversion:
    strategy: None
  group: kueue.x-k8s.io
  names:
    kind: ClusterQueue
    plural: clusterqueues
    shortNames:
    - cq
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec['cohortName','cohort']
      name: Cohort
      type: string
    - jsonPath: .spec.queueingStrategy
      name: Strategy
      priority: 1
      type: string
    - jsonPath: .status.pendingWorkloads
      name: Pending Workloads
      type: integer
    - jsonPath: .status.admittedWorkloads
      name: Admitted Workloads
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Active")].status
      name: Active
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: A pool of quota. Pods reach it through a LocalQueue.
        properties:
          spec:
            description: The quota, who may use it, and how it is shared.
            properties:
              admissionChecks:
                description: "Not supported: any check makes the queue inactive."
                items:
                  type: string
                type: array
              admissionChecksStrategy:
                description: "Not supported: any check makes the queue inactive."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              admissionScope:
                description: "Not supported: the mode UsageBasedAdmissionFairSharing makes the queue inactive."
                properties:
                  admissionMode:
                    description: Only NoAdmissionFairSharing leaves the queue active.
                    enum:
                    - UsageBasedAdmissionFairSharing
                    - NoAdmissionFairSharing
                    type: string
                type: object
              cohort:
                description: The v1beta1 spelling of cohortName.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              cohortName:
                description: The cohort to borrow from and lend to. It needs no Cohort object.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              concurrentAdmissionPolicy:
                description: "Not supported: makes the queue inactive."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              fairSharing:
                description: Counts only when podgate runs with --fair-sharing.
                properties:
                  weight:
                    description: "The share relative to siblings; 1 if absent. Put a fraction in quotes: \"0.5\"."
                    maxLength: 64
                    minimum: 0.0
                    pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: a weight is 0, or more than 1e-9
                      rule: >-
                        type(self) == int || quantity(self).compareTo(quantity('0')) == 0 ||
                        quantity(self).isGreaterThan(quantity('1n'))
                type: object
              flavorFungibility:
                description: When to settle for a flavor, and when to look at the next one.
                properties:
                  preference:
                    description: >-
                      What to choose once every flavor has been tried; BorrowingOverPreemption if
                      absent.
                    enum:
                    - BorrowingOverPreemption
                    - PreemptionOverBorrowing
                    type: string
                  whenCanBorrow:
                    default: MayStopSearch
                    description: >-
                      For a flavor that fits by borrowing. Borrow is the v1beta1 spelling of
                      MayStopSearch.
                    enum:
                    - MayStopSearch
                    - TryNextFlavor
                    - Borrow
                    type: string
                  whenCanPreempt:
                    default: TryNextFlavor
                    description: >-
                      For a flavor that fits by evicting. Preempt is the v1beta1 spelling of
                      MayStopSearch.
                    enum:
                    - MayStopSearch
                    - TryNextFlavor
                    - Preempt
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .preference
                  message: set whenCanBorrow and whenCanPreempt to TryNextFlavor, or remove preference
                  rule: "!has(self.preference) || self.whenCanBorrow == 'TryNextFlavor' && self.whenCanPreempt == 'TryNextFlavor'"
              namespaceSelector:
                description: "The namespaces whose pods may use this queue: none if absent, all if {}."
                properties:
                  matchExpressions:
                    description: Tests that must all pass.
                    items:
                      properties:
                        key:
                          maxLength: 317
                          pattern: >-
                            ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 256
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must all be present, with these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              preemption:
                description: Whom this queue's pods may evict to make room.
                properties:
                  borrowWithinCohort:
                    description: Whether a pod that has to borrow may evict pods of other queues too.
                    properties:
                      maxPriorityThreshold:
                        description: Pods above this priority are never evicted for the sake of borrowing.
                        format: int32
                        maximum: 2147483647.0
                        minimum: -2147483648.0
                        type: integer
                      policy:
                        default: Never
                        description: LowerPriority needs a reclaimWithinCohort other than Never.
                        enum:
                        - Never
                        - LowerPriority
                        type: string
                    type: object
                  reclaimWithinCohort:
                    default: Never
                    description: Which pods of other queues in the tree, while those queues borrow.
                    enum:
                    - Never
                    - LowerPriority
                    - Any
                    type: string
                  withinClusterQueue:
                    default: Never
                    description: Which pods of this same queue.
                    enum:
                    - Never
                    - LowerPriority
                    - LowerOrNewerEqualPriority
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .borrowWithinCohort
                  message: set reclaimWithinCohort to LowerPriority or Any, or this policy to Never
                  rule: "!has(self.borrowWithinCohort) || self.borrowWithinCohort.policy == 'Never' || self.reclaimWithinCohort != 'Never'"
              queueingStrategy:
                default: BestEffortFIFO
                description: >-
                  Whether later pods may pass one that does not fit (BestEffortFIFO) or not
                  (StrictFIFO).
                enum:
                - BestEffortFIFO
                - StrictFIFO
                type: string
              resourceGroups:
                description: The quota. A pod that requests a resource outside every group waits.
                items:
                  description: Resources that a pod must take from one and the same flavor.
                  properties:
                    coveredResources:
                      description: Resource names, such as cpu, memory, nvidia.com/gpu or pods.
                      items:
                        maxLength: 317
                        pattern: >-
                          ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    flavors:
                      description: The flavors that offer these resources, in the order in which they are tried.
                      items:
                        properties:
                          name:
                            description: The name of a ResourceFlavor.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          resources:
                            description: One entry for each of coveredResources, in the same order.
                            items:
                              properties:
                                borrowingLimit:
                                  description: The most that may be used above nominalQuota. Unlimited if absent.
                                  maxLength: 64
                                  minimum: 0.0
                                  pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                                lendingLimit:
                                  description: >-
                                    The most that others in the cohort may use while it is idle. Unlimited if
                                    absent.
                                  maxLength: 64
                                  minimum: 0.0
                                  pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                                name:
                                  description: One of coveredResources.
                                  maxLength: 317
                                  pattern: >-
                                    ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                                nominalQuota:
                                  description: "The amount owned, such as 8, 64Gi or 500m. Put a fraction in quotes: \"0.5\"."
                                  maxLength: 64
                                  minimum: 0.0
                                  pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                              required:
                              - name
                              - nominalQuota
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .lendingLimit
                                message: a queue cannot lend more than its nominalQuota; lower the limit or remove it
                                rule: "!has(self.lendingLimit) || [self.lendingLimit].all(limit, [self.nominalQuota].all(nominal, !(type(limit) == int ? quantity('0').add(int(limit)) : quantity(limit)).isGreaterThan((type(nominal) == int ? quantity('0').add(int(nominal)) : quantity(nominal)))))"
                            maxItems: 64
                            minItems: 1
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                        required:
                        - name
                        - resources
                        type: object
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - coveredResources
                  - flavors
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .flavors
                    message: >-
                      every flavor's resources must list exactly the coveredResources, in the same
                      order
                    rule: self.flavors.all(f, f.resources.map(r, r.name) == self.coveredResources)
                  - fieldPath: .flavors
                    message: flavors times coveredResources is more than 512; split the group
                    rule: size(self.flavors) * size(self.coveredResources) <= 512
                maxItems: 16
                type: array
                x-kubernetes-validations:
                - message: a resource is in the coveredResources of two groups; keep it in one
                  rule: >-
                    self.all(g, g.coveredResources.all(r, self.exists_one(h, r in
                    h.coveredResources)))
                - message: a flavor is in two groups; keep it in one
                  rule: >-
                    self.all(g, self.exists_one(h, sets.intersects(g.flavors.map(f, f.name),
                    h.flavors.map(f, f.name))))
                - message: the groups hold more than 256 coveredResources in all; split the queue
                  rule: self.map(g, size(g.coveredResources)).sum() <= 256
                - message: the groups hold more than 256 flavors in all; split the queue
                  rule: self.map(g, size(g.flavors)).sum() <= 256
              stopPolicy:
                default: None
                description: Hold releases no more pods. HoldAndDrain also evicts the released ones.
                enum:
                - None
                - Hold
                - HoldAndDrain
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .cohort
              message: cohort is the older spelling of cohortName and they disagree; remove cohort
              rule: "!has(self.cohortName) || !has(self.cohort) || self.cohortName == self.cohort"
            - fieldPath: .resourceGroups
              message: borrowingLimit needs a cohort to share with; set cohortName or remove the limit
              rule: >-
                has(self.cohortName) || has(self.cohort) || !has(self.resourceGroups) ||
                self.resourceGroups.all(g, g.flavors.all(f, f.resources.all(r, !has(r.borrowingLimit))))
            - fieldPath: .resourceGroups
              message: lendingLimit needs a cohort to share with; set cohortName or remove the limit
              rule: >-
                has(self.cohortName) || has(self.cohort) || !has(self.resourceGroups) ||
                self.resourceGroups.all(g, g.flavors.all(f, f.resources.all(r, !has(r.lendingLimit))))
          status:
            description: The queue's state, as podgate last saw it.
            properties:
              admittedWorkloads:
                description: Released pods that have not stopped.
                format: int64
                minimum: 0.0
                type: integer
              conditions:
                description: Active says whether the queue releases pods and, if not, why.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              fairSharing:
                description: Present when podgate runs with --fair-sharing.
                properties:
                  weightedShare:
                    description: >-
                      Thousandths of the most borrowed resource, divided by the weight. Higher is
                      evicted first.
                    format: int64
                    type: integer
                type: object
              flavorsReservation:
                description: What will be in use once every preemption under way has finished.
                items:
                  properties:
                    name:
                      description: The flavor.
                      type: string
                    resources:
                      description: One entry for each resource.
                      items:
                        properties:
                          borrowed:
                            description: The part above nominalQuota. Only a ClusterQueue reports it.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          name:
                            description: The resource.
                            type: string
                          total:
                            description: The whole amount, borrowed or not.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                        type: object
                      type: array
                  type: object
                type: array
              flavorsUsage:
                description: What running and stopping pods use now.
                items:
                  properties:
                    name:
                      description: The flavor.
                      type: string
                    resources:
                      description: One entry for each resource.
                      items:
                        properties:
                          borrowed:
                            description: The part above nominalQuota. Only a ClusterQueue reports it.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          name:
                            description: The resource.
                            type: string
                          total:
                            description: The whole amount, borrowed or not.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                        type: object
                      type: array
                  type: object
                type: array
              pendingWorkloads:
                description: Gated pods that hold no quota.
                format: int64
                minimum: 0.0
                type: integer
              reservingWorkloads:
                description: Released pods, plus gated ones whose quota is being freed.
                format: int64
                minimum: 0.0
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .spec['cohortName','cohort']
      name: Cohort
      type: string
    - jsonPath: .spec.queueingStrategy
      name: Strategy
      priority: 1
      type: string
    - jsonPath: .status.pendingWorkloads
      name: Pending Workloads
      type: integer
    - jsonPath: .status.admittedWorkloads
      name: Admitted Workloads
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Active")].status
      name: Active
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A pool of quota. Pods reach it through a LocalQueue.
        properties:
          spec:
            description: The quota, who may use it, and how it is shared.
            properties:
              admissionChecks:
                description: "Not supported: any check makes the queue inactive."
                items:
                  type: string
                type: array
              admissionChecksStrategy:
                description: "Not supported: any check makes the queue inactive."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              admissionScope:
                description: "Not supported: the mode UsageBasedAdmissionFairSharing makes the queue inactive."
                properties:
                  admissionMode:
                    description: Only NoAdmissionFairSharing leaves the queue active.
                    enum:
                    - UsageBasedAdmissionFairSharing
                    - NoAdmissionFairSharing
                    type: string
                type: object
              cohort:
                description: The v1beta1 spelling of cohortName.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              cohortName:
                description: The cohort to borrow from and lend to. It needs no Cohort object.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              concurrentAdmissionPolicy:
                description: "Not supported: makes the queue inactive."
                type: object
                x-kubernetes-preserve-unknown-fields: true
              fairSharing:
                description: Counts only when podgate runs with --fair-sharing.
                properties:
                  weight:
                    description: "The share relative to siblings; 1 if absent. Put a fraction in quotes: \"0.5\"."
                    maxLength: 64
                    minimum: 0.0
                    pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: a weight is 0, or more than 1e-9
                      rule: >-
                        type(self) == int || quantity(self).compareTo(quantity('0')) == 0 ||
                        quantity(self).isGreaterThan(quantity('1n'))
                type: object
              flavorFungibility:
                description: When to settle for a flavor, and when to look at the next one.
                properties:
                  preference:
                    description: >-
                      What to choose once every flavor has been tried; BorrowingOverPreemption if
                      absent.
                    enum:
                    - BorrowingOverPreemption
                    - PreemptionOverBorrowing
                    type: string
                  whenCanBorrow:
                    default: MayStopSearch
                    description: >-
                      For a flavor that fits by borrowing. Borrow is the v1beta1 spelling of
                      MayStopSearch.
                    enum:
                    - MayStopSearch
                    - TryNextFlavor
                    - Borrow
                    type: string
                  whenCanPreempt:
                    default: TryNextFlavor
                    description: >-
                      For a flavor that fits by evicting. Preempt is the v1beta1 spelling of
                      MayStopSearch.
                    enum:
                    - MayStopSearch
                    - TryNextFlavor
                    - Preempt
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .preference
                  message: set whenCanBorrow and whenCanPreempt to TryNextFlavor, or remove preference
                  rule: "!has(self.preference) || self.whenCanBorrow == 'TryNextFlavor' && self.whenCanPreempt == 'TryNextFlavor'"
              namespaceSelector:
                description: "The namespaces whose pods may use this queue: none if absent, all if {}."
                properties:
                  matchExpressions:
                    description: Tests that must all pass.
                    items:
                      properties:
                        key:
                          maxLength: 317
                          pattern: >-
                            ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .values
                        message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 256
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must all be present, with these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              preemption:
                description: Whom this queue's pods may evict to make room.
                properties:
                  borrowWithinCohort:
                    description: Whether a pod that has to borrow may evict pods of other queues too.
                    properties:
                      maxPriorityThreshold:
                        description: Pods above this priority are never evicted for the sake of borrowing.
                        format: int32
                        maximum: 2147483647.0
                        minimum: -2147483648.0
                        type: integer
                      policy:
                        default: Never
                        description: LowerPriority needs a reclaimWithinCohort other than Never.
                        enum:
                        - Never
                        - LowerPriority
                        type: string
                    type: object
                  reclaimWithinCohort:
                    default: Never
                    description: Which pods of other queues in the tree, while those queues borrow.
                    enum:
                    - Never
                    - LowerPriority
                    - Any
                    type: string
                  withinClusterQueue:
                    default: Never
                    description: Which pods of this same queue.
                    enum:
                    - Never
                    - LowerPriority
                    - LowerOrNewerEqualPriority
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .borrowWithinCohort
                  message: set reclaimWithinCohort to LowerPriority or Any, or this policy to Never
                  rule: "!has(self.borrowWithinCohort) || self.borrowWithinCohort.policy == 'Never' || self.reclaimWithinCohort != 'Never'"
              queueingStrategy:
                default: BestEffortFIFO
                description: >-
                  Whether later pods may pass one that does not fit (BestEffortFIFO) or not
                  (StrictFIFO).
                enum:
                - BestEffortFIFO
                - StrictFIFO
                type: string
              resourceGroups:
                description: The quota. A pod that requests a resource outside every group waits.
                items:
                  description: Resources that a pod must take from one and the same flavor.
                  properties:
                    coveredResources:
                      description: Resource names, such as cpu, memory, nvidia.com/gpu or pods.
                      items:
                        maxLength: 317
                        pattern: >-
                          ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    flavors:
                      description: The flavors that offer these resources, in the order in which they are tried.
                      items:
                        properties:
                          name:
                            description: The name of a ResourceFlavor.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          resources:
                            description: One entry for each of coveredResources, in the same order.
                            items:
                              properties:
                                borrowingLimit:
                                  description: The most that may be used above nominalQuota. Unlimited if absent.
                                  maxLength: 64
                                  minimum: 0.0
                                  pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                                lendingLimit:
                                  description: >-
                                    The most that others in the cohort may use while it is idle. Unlimited if
                                    absent.
                                  maxLength: 64
                                  minimum: 0.0
                                  pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                                name:
                                  description: One of coveredResources.
                                  maxLength: 317
                                  pattern: >-
                                    ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                                nominalQuota:
                                  description: "The amount owned, such as 8, 64Gi or 500m. Put a fraction in quotes: \"0.5\"."
                                  maxLength: 64
                                  minimum: 0.0
                                  pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                              required:
                              - name
                              - nominalQuota
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .lendingLimit
                                message: a queue cannot lend more than its nominalQuota; lower the limit or remove it
                                rule: "!has(self.lendingLimit) || [self.lendingLimit].all(limit, [self.nominalQuota].all(nominal, !(type(limit) == int ? quantity('0').add(int(limit)) : quantity(limit)).isGreaterThan((type(nominal) == int ? quantity('0').add(int(nominal)) : quantity(nominal)))))"
                            maxItems: 64
                            minItems: 1
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                        required:
                        - name
                        - resources
                        type: object
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - coveredResources
                  - flavors
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .flavors
                    message: >-
                      every flavor's resources must list exactly the coveredResources, in the same
                      order
                    rule: self.flavors.all(f, f.resources.map(r, r.name) == self.coveredResources)
                  - fieldPath: .flavors
                    message: flavors times coveredResources is more than 512; split the group
                    rule: size(self.flavors) * size(self.coveredResources) <= 512
                maxItems: 16
                type: array
                x-kubernetes-validations:
                - message: a resource is in the coveredResources of two groups; keep it in one
                  rule: >-
                    self.all(g, g.coveredResources.all(r, self.exists_one(h, r in
                    h.coveredResources)))
                - message: a flavor is in two groups; keep it in one
                  rule: >-
                    self.all(g, self.exists_one(h, sets.intersects(g.flavors.map(f, f.name),
                    h.flavors.map(f, f.name))))
                - message: the groups hold more than 256 coveredResources in all; split the queue
                  rule: self.map(g, size(g.coveredResources)).sum() <= 256
                - message: the groups hold more than 256 flavors in all; split the queue
                  rule: self.map(g, size(g.flavors)).sum() <= 256
              stopPolicy:
                default: None
                description: Hold releases no more pods. HoldAndDrain also evicts the released ones.
                enum:
                - None
                - Hold
                - HoldAndDrain
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .cohort
              message: cohort is the older spelling of cohortName and they disagree; remove cohort
              rule: "!has(self.cohortName) || !has(self.cohort) || self.cohortName == self.cohort"
            - fieldPath: .resourceGroups
              message: borrowingLimit needs a cohort to share with; set cohortName or remove the limit
              rule: >-
                has(self.cohortName) || has(self.cohort) || !has(self.resourceGroups) ||
                self.resourceGroups.all(g, g.flavors.all(f, f.resources.all(r, !has(r.borrowingLimit))))
            - fieldPath: .resourceGroups
              message: lendingLimit needs a cohort to share with; set cohortName or remove the limit
              rule: >-
                has(self.cohortName) || has(self.cohort) || !has(self.resourceGroups) ||
                self.resourceGroups.all(g, g.flavors.all(f, f.resources.all(r, !has(r.lendingLimit))))
          status:
            description: The queue's state, as podgate last saw it.
            properties:
              admittedWorkloads:
                description: Released pods that have not stopped.
                format: int64
                minimum: 0.0
                type: integer
              conditions:
                description: Active says whether the queue releases pods and, if not, why.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              fairSharing:
                description: Present when podgate runs with --fair-sharing.
                properties:
                  weightedShare:
                    description: >-
                      Thousandths of the most borrowed resource, divided by the weight. Higher is
                      evicted first.
                    format: int64
                    type: integer
                type: object
              flavorsReservation:
                description: What will be in use once every preemption under way has finished.
                items:
                  properties:
                    name:
                      description: The flavor.
                      type: string
                    resources:
                      description: One entry for each resource.
                      items:
                        properties:
                          borrowed:
                            description: The part above nominalQuota. Only a ClusterQueue reports it.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          name:
                            description: The resource.
                            type: string
                          total:
                            description: The whole amount, borrowed or not.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                        type: object
                      type: array
                  type: object
                type: array
              flavorsUsage:
                description: What running and stopping pods use now.
                items:
                  properties:
                    name:
                      description: The flavor.
                      type: string
                    resources:
                      description: One entry for each resource.
                      items:
                        properties:
                          borrowed:
                            description: The part above nominalQuota. Only a ClusterQueue reports it.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          name:
                            description: The resource.
                            type: string
                          total:
                            description: The whole amount, borrowed or not.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                        type: object
                      type: array
                  type: object
                type: array
              pendingWorkloads:
                description: Gated pods that hold no quota.
                format: int64
                minimum: 0.0
                type: integer
              reservingWorkloads:
                description: Released pods, plus gated ones whose quota is being freed.
                format: int64
                minimum: 0.0
                type: integer
            type: object
        type: object
    served: true
    storage: false
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: podgate
  name: cohorts.kueue.x-k8s.io
spec:
  conversion:
    strategy: None
  group: kueue.x-k8s.io
  names:
    kind: Cohort
    plural: cohorts
    shortNames:
    - co
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec['parentName','parent']
      name: Parent
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: A group of ClusterQueues and other cohorts that lend each other idle quota.
        properties:
          spec:
            description: The cohort's place in the tree, and any quota of its own.
            properties:
              fairSharing:
                description: Counts only when podgate runs with --fair-sharing.
                properties:
                  weight:
                    description: "The share relative to siblings; 1 if absent. Put a fraction in quotes: \"0.5\"."
                    maxLength: 64
                    minimum: 0.0
                    pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: a weight is 0, or more than 1e-9
                      rule: >-
                        type(self) == int || quantity(self).compareTo(quantity('0')) == 0 ||
                        quantity(self).isGreaterThan(quantity('1n'))
                type: object
              parent:
                description: The v1alpha1 spelling of parentName.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              parentName:
                description: The cohort above this one. A root has none.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              resourceGroups:
                description: Quota on top of what the members bring. Its limits apply to the whole subtree.
                items:
                  description: Resources that a pod must take from one and the same flavor.
                  properties:
                    coveredResources:
                      description: Resource names, such as cpu, memory, nvidia.com/gpu or pods.
                      items:
                        maxLength: 317
                        pattern: >-
                          ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    flavors:
                      description: The flavors that offer these resources, in the order in which they are tried.
                      items:
                        properties:
                          name:
                            description: The name of a ResourceFlavor.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          resources:
                            description: One entry for each of coveredResources, in the same order.
                            items:
                              properties:
                                borrowingLimit:
                                  description: The most that may be used above nominalQuota. Unlimited if absent.
                                  maxLength: 64
                                  minimum: 0.0
                                  pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                                lendingLimit:
                                  description: >-
                                    The most that others in the cohort may use while it is idle. Unlimited if
                                    absent.
                                  maxLength: 64
                                  minimum: 0.0
                                  pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                                name:
                                  description: One of coveredResources.
                                  maxLength: 317
                                  pattern: >-
                                    ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                                nominalQuota:
                                  description: "The amount owned, such as 8, 64Gi or 500m. Put a fraction in quotes: \"0.5\"."
                                  maxLength: 64
                                  minimum: 0.0
                                  pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                              required:
                              - name
                              - nominalQuota
                              type: object
                            maxItems: 64
                            minItems: 1
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                        required:
                        - name
                        - resources
                        type: object
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - coveredResources
                  - flavors
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .flavors
                    message: >-
                      every flavor's resources must list exactly the coveredResources, in the same
                      order
                    rule: self.flavors.all(f, f.resources.map(r, r.name) == self.coveredResources)
                maxItems: 16
                type: array
                x-kubernetes-validations:
                - message: a resource is in the coveredResources of two groups; keep it in one
                  rule: >-
                    self.all(g, g.coveredResources.all(r, self.exists_one(h, r in
                    h.coveredResources)))
                - message: a flavor is in two groups; keep it in one
                  rule: >-
                    self.all(g, self.exists_one(h, sets.intersects(g.flavors.map(f, f.name),
                    h.flavors.map(f, f.name))))
            type: object
            x-kubernetes-validations:
            - fieldPath: .parent
              message: parent is the older spelling of parentName and they disagree; remove parent
              rule: "!has(self.parentName) || !has(self.parent) || self.parentName == self.parent"
            - fieldPath: .resourceGroups
              message: borrowingLimit needs a cohort to share with; set parentName or remove the limit
              rule: >-
                has(self.parentName) || has(self.parent) || !has(self.resourceGroups) ||
                self.resourceGroups.all(g, g.flavors.all(f, f.resources.all(r, !has(r.borrowingLimit))))
            - fieldPath: .resourceGroups
              message: lendingLimit needs a cohort to share with; set parentName or remove the limit
              rule: >-
                has(self.parentName) || has(self.parent) || !has(self.resourceGroups) ||
                self.resourceGroups.all(g, g.flavors.all(f, f.resources.all(r, !has(r.lendingLimit))))
          status:
            description: The cohort's state, as podgate last saw it.
            properties:
              conditions:
                description: "Not written: each ClusterQueue reports the faults of the cohorts above it."
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              fairSharing:
                description: Present when podgate runs with --fair-sharing.
                properties:
                  weightedShare:
                    description: >-
                      Thousandths of the most borrowed resource, divided by the weight. Higher is
                      evicted first.
                    format: int64
                    type: integer
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .spec['parentName','parent']
      name: Parent
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A group of ClusterQueues and other cohorts that lend each other idle quota.
        properties:
          spec:
            description: The cohort's place in the tree, and any quota of its own.
            properties:
              fairSharing:
                description: Counts only when podgate runs with --fair-sharing.
                properties:
                  weight:
                    description: "The share relative to siblings; 1 if absent. Put a fraction in quotes: \"0.5\"."
                    maxLength: 64
                    minimum: 0.0
                    pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: a weight is 0, or more than 1e-9
                      rule: >-
                        type(self) == int || quantity(self).compareTo(quantity('0')) == 0 ||
                        quantity(self).isGreaterThan(quantity('1n'))
                type: object
              parent:
                description: The v1alpha1 spelling of parentName.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              parentName:
                description: The cohort above this one. A root has none.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              resourceGroups:
                description: Quota on top of what the members bring. Its limits apply to the whole subtree.
                items:
                  description: Resources that a pod must take from one and the same flavor.
                  properties:
                    coveredResources:
                      description: Resource names, such as cpu, memory, nvidia.com/gpu or pods.
                      items:
                        maxLength: 317
                        pattern: >-
                          ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    flavors:
                      description: The flavors that offer these resources, in the order in which they are tried.
                      items:
                        properties:
                          name:
                            description: The name of a ResourceFlavor.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          resources:
                            description: One entry for each of coveredResources, in the same order.
                            items:
                              properties:
                                borrowingLimit:
                                  description: The most that may be used above nominalQuota. Unlimited if absent.
                                  maxLength: 64
                                  minimum: 0.0
                                  pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                                lendingLimit:
                                  description: >-
                                    The most that others in the cohort may use while it is idle. Unlimited if
                                    absent.
                                  maxLength: 64
                                  minimum: 0.0
                                  pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                                name:
                                  description: One of coveredResources.
                                  maxLength: 317
                                  pattern: >-
                                    ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                                nominalQuota:
                                  description: "The amount owned, such as 8, 64Gi or 500m. Put a fraction in quotes: \"0.5\"."
                                  maxLength: 64
                                  minimum: 0.0
                                  pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                              required:
                              - name
                              - nominalQuota
                              type: object
                            maxItems: 64
                            minItems: 1
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                        required:
                        - name
                        - resources
                        type: object
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - coveredResources
                  - flavors
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .flavors
                    message: >-
                      every flavor's resources must list exactly the coveredResources, in the same
                      order
                    rule: self.flavors.all(f, f.resources.map(r, r.name) == self.coveredResources)
                maxItems: 16
                type: array
                x-kubernetes-validations:
                - message: a resource is in the coveredResources of two groups; keep it in one
                  rule: >-
                    self.all(g, g.coveredResources.all(r, self.exists_one(h, r in
                    h.coveredResources)))
                - message: a flavor is in two groups; keep it in one
                  rule: >-
                    self.all(g, self.exists_one(h, sets.intersects(g.flavors.map(f, f.name),
                    h.flavors.map(f, f.name))))
            type: object
            x-kubernetes-validations:
            - fieldPath: .parent
              message: parent is the older spelling of parentName and they disagree; remove parent
              rule: "!has(self.parentName) || !has(self.parent) || self.parentName == self.parent"
            - fieldPath: .resourceGroups
              message: borrowingLimit needs a cohort to share with; set parentName or remove the limit
              rule: >-
                has(self.parentName) || has(self.parent) || !has(self.resourceGroups) ||
                self.resourceGroups.all(g, g.flavors.all(f, f.resources.all(r, !has(r.borrowingLimit))))
            - fieldPath: .resourceGroups
              message: lendingLimit needs a cohort to share with; set parentName or remove the limit
              rule: >-
                has(self.parentName) || has(self.parent) || !has(self.resourceGroups) ||
                self.resourceGroups.all(g, g.flavors.all(f, f.resources.all(r, !has(r.lendingLimit))))
          status:
            description: The cohort's state, as podgate last saw it.
            properties:
              conditions:
                description: "Not written: each ClusterQueue reports the faults of the cohorts above it."
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              fairSharing:
                description: Present when podgate runs with --fair-sharing.
                properties:
                  weightedShare:
                    description: >-
                      Thousandths of the most borrowed resource, divided by the weight. Higher is
                      evicted first.
                    format: int64
                    type: integer
                type: object
            type: object
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .spec['parentName','parent']
      name: Parent
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A group of ClusterQueues and other cohorts that lend each other idle quota.
        properties:
          spec:
            description: The cohort's place in the tree, and any quota of its own.
            properties:
              fairSharing:
                description: Counts only when podgate runs with --fair-sharing.
                properties:
                  weight:
                    description: "The share relative to siblings; 1 if absent. Put a fraction in quotes: \"0.5\"."
                    maxLength: 64
                    minimum: 0.0
                    pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: a weight is 0, or more than 1e-9
                      rule: >-
                        type(self) == int || quantity(self).compareTo(quantity('0')) == 0 ||
                        quantity(self).isGreaterThan(quantity('1n'))
                type: object
              parent:
                description: The v1alpha1 spelling of parentName.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              parentName:
                description: The cohort above this one. A root has none.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              resourceGroups:
                description: Quota on top of what the members bring. Its limits apply to the whole subtree.
                items:
                  description: Resources that a pod must take from one and the same flavor.
                  properties:
                    coveredResources:
                      description: Resource names, such as cpu, memory, nvidia.com/gpu or pods.
                      items:
                        maxLength: 317
                        pattern: >-
                          ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        type: string
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                    flavors:
                      description: The flavors that offer these resources, in the order in which they are tried.
                      items:
                        properties:
                          name:
                            description: The name of a ResourceFlavor.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          resources:
                            description: One entry for each of coveredResources, in the same order.
                            items:
                              properties:
                                borrowingLimit:
                                  description: The most that may be used above nominalQuota. Unlimited if absent.
                                  maxLength: 64
                                  minimum: 0.0
                                  pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                                lendingLimit:
                                  description: >-
                                    The most that others in the cohort may use while it is idle. Unlimited if
                                    absent.
                                  maxLength: 64
                                  minimum: 0.0
                                  pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                                name:
                                  description: One of coveredResources.
                                  maxLength: 317
                                  pattern: >-
                                    ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                                nominalQuota:
                                  description: "The amount owned, such as 8, 64Gi or 500m. Put a fraction in quotes: \"0.5\"."
                                  maxLength: 64
                                  minimum: 0.0
                                  pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                              required:
                              - name
                              - nominalQuota
                              type: object
                            maxItems: 64
                            minItems: 1
                            type: array
                            x-kubernetes-list-map-keys:
                            - name
                            x-kubernetes-list-type: map
                        required:
                        - name
                        - resources
                        type: object
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                  required:
                  - coveredResources
                  - flavors
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .flavors
                    message: >-
                      every flavor's resources must list exactly the coveredResources, in the same
                      order
                    rule: self.flavors.all(f, f.resources.map(r, r.name) == self.coveredResources)
                maxItems: 16
                type: array
                x-kubernetes-validations:
                - message: a resource is in the coveredResources of two groups; keep it in one
                  rule: >-
                    self.all(g, g.coveredResources.all(r, self.exists_one(h, r in
                    h.coveredResources)))
                - message: a flavor is in two groups; keep it in one
                  rule: >-
                    self.all(g, self.exists_one(h, sets.intersects(g.flavors.map(f, f.name),
                    h.flavors.map(f, f.name))))
            type: object
            x-kubernetes-validations:
            - fieldPath: .parent
              message: parent is the older spelling of parentName and they disagree; remove parent
              rule: "!has(self.parentName) || !has(self.parent) || self.parentName == self.parent"
            - fieldPath: .resourceGroups
              message: borrowingLimit needs a cohort to share with; set parentName or remove the limit
              rule: >-
                has(self.parentName) || has(self.parent) || !has(self.resourceGroups) ||
                self.resourceGroups.all(g, g.flavors.all(f, f.resources.all(r, !has(r.borrowingLimit))))
            - fieldPath: .resourceGroups
              message: lendingLimit needs a cohort to share with; set parentName or remove the limit
              rule: >-
                has(self.parentName) || has(self.parent) || !has(self.resourceGroups) ||
                self.resourceGroups.all(g, g.flavors.all(f, f.resources.all(r, !has(r.lendingLimit))))
          status:
            description: The cohort's state, as podgate last saw it.
            properties:
              conditions:
                description: "Not written: each ClusterQueue reports the faults of the cohorts above it."
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              fairSharing:
                description: Present when podgate runs with --fair-sharing.
                properties:
                  weightedShare:
                    description: >-
                      Thousandths of the most borrowed resource, divided by the weight. Higher is
                      evicted first.
                    format: int64
                    type: integer
                type: object
            type: object
        type: object
    served: true
    storage: false
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: podgate
  name: localqueues.kueue.x-k8s.io
spec:
  conversion:
    strategy: None
  group: kueue.x-k8s.io
  names:
    kind: LocalQueue
    plural: localqueues
    shortNames:
    - lq
    - queue
    - queues
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterQueue
      name: ClusterQueue
      type: string
    - jsonPath: .status.pendingWorkloads
      name: Pending Workloads
      type: integer
    - jsonPath: .status.admittedWorkloads
      name: Admitted Workloads
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Active")].status
      name: Active
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          A namespace's way into a ClusterQueue. Pods name it in the label
          kueue.x-k8s.io/queue-name; the one called default takes pods that name none.
        properties:
          spec:
            description: Where this queue's pods are charged.
            properties:
              clusterQueue:
                description: The name of a ClusterQueue. It cannot be changed.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                x-kubernetes-validations:
                - message: clusterQueue is immutable; delete this LocalQueue and create it again
                  rule: self == oldSelf
              fairSharing:
                description: "Not supported: a weight other than 1 makes the queue inactive."
                properties:
                  weight:
                    description: "The share relative to siblings; 1 if absent. Put a fraction in quotes: \"0.5\"."
                    maxLength: 64
                    minimum: 0.0
                    pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: a weight is 0, or more than 1e-9
                      rule: >-
                        type(self) == int || quantity(self).compareTo(quantity('0')) == 0 ||
                        quantity(self).isGreaterThan(quantity('1n'))
                type: object
              stopPolicy:
                default: None
                description: Hold releases no more pods. HoldAndDrain also evicts the released ones.
                enum:
                - None
                - Hold
                - HoldAndDrain
                type: string
            required:
            - clusterQueue
            type: object
          status:
            description: This queue's part of its ClusterQueue, as podgate last saw it.
            properties:
              admittedWorkloads:
                description: This queue's released pods that have not stopped.
                format: int64
                minimum: 0.0
                type: integer
              conditions:
                description: Active is False while this queue or its ClusterQueue releases nothing.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              flavorUsage:
                description: The v1beta1 spelling of flavorsUsage.
                items:
                  properties:
                    name:
                      description: The flavor.
                      type: string
                    resources:
                      description: One entry for each resource.
                      items:
                        properties:
                          borrowed:
                            description: The part above nominalQuota. Only a ClusterQueue reports it.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          name:
                            description: The resource.
                            type: string
                          total:
                            description: The whole amount, borrowed or not.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                        type: object
                      type: array
                  type: object
                type: array
              flavorsReservation:
                description: What this queue will use once every preemption under way has finished.
                items:
                  properties:
                    name:
                      description: The flavor.
                      type: string
                    resources:
                      description: One entry for each resource.
                      items:
                        properties:
                          borrowed:
                            description: The part above nominalQuota. Only a ClusterQueue reports it.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          name:
                            description: The resource.
                            type: string
                          total:
                            description: The whole amount, borrowed or not.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                        type: object
                      type: array
                  type: object
                type: array
              flavorsUsage:
                description: What this queue's running and stopping pods use now.
                items:
                  properties:
                    name:
                      description: The flavor.
                      type: string
                    resources:
                      description: One entry for each resource.
                      items:
                        properties:
                          borrowed:
                            description: The part above nominalQuota. Only a ClusterQueue reports it.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          name:
                            description: The resource.
                            type: string
                          total:
                            description: The whole amount, borrowed or not.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                        type: object
                      type: array
                  type: object
                type: array
              pendingWorkloads:
                description: This queue's gated pods that hold no quota.
                format: int64
                minimum: 0.0
                type: integer
              reservingWorkloads:
                description: This queue's released pods, plus gated ones whose quota is being freed.
                format: int64
                minimum: 0.0
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterQueue
      name: ClusterQueue
      type: string
    - jsonPath: .status.pendingWorkloads
      name: Pending Workloads
      type: integer
    - jsonPath: .status.admittedWorkloads
      name: Admitted Workloads
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Active")].status
      name: Active
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          A namespace's way into a ClusterQueue. Pods name it in the label
          kueue.x-k8s.io/queue-name; the one called default takes pods that name none.
        properties:
          spec:
            description: Where this queue's pods are charged.
            properties:
              clusterQueue:
                description: The name of a ClusterQueue. It cannot be changed.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
                x-kubernetes-validations:
                - message: clusterQueue is immutable; delete this LocalQueue and create it again
                  rule: self == oldSelf
              fairSharing:
                description: "Not supported: a weight other than 1 makes the queue inactive."
                properties:
                  weight:
                    description: "The share relative to siblings; 1 if absent. Put a fraction in quotes: \"0.5\"."
                    maxLength: 64
                    minimum: 0.0
                    pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: a weight is 0, or more than 1e-9
                      rule: >-
                        type(self) == int || quantity(self).compareTo(quantity('0')) == 0 ||
                        quantity(self).isGreaterThan(quantity('1n'))
                type: object
              stopPolicy:
                default: None
                description: Hold releases no more pods. HoldAndDrain also evicts the released ones.
                enum:
                - None
                - Hold
                - HoldAndDrain
                type: string
            required:
            - clusterQueue
            type: object
          status:
            description: This queue's part of its ClusterQueue, as podgate last saw it.
            properties:
              admittedWorkloads:
                description: This queue's released pods that have not stopped.
                format: int64
                minimum: 0.0
                type: integer
              conditions:
                description: Active is False while this queue or its ClusterQueue releases nothing.
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              flavorUsage:
                description: The v1beta1 spelling of flavorsUsage.
                items:
                  properties:
                    name:
                      description: The flavor.
                      type: string
                    resources:
                      description: One entry for each resource.
                      items:
                        properties:
                          borrowed:
                            description: The part above nominalQuota. Only a ClusterQueue reports it.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          name:
                            description: The resource.
                            type: string
                          total:
                            description: The whole amount, borrowed or not.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                        type: object
                      type: array
                  type: object
                type: array
              flavorsReservation:
                description: What this queue will use once every preemption under way has finished.
                items:
                  properties:
                    name:
                      description: The flavor.
                      type: string
                    resources:
                      description: One entry for each resource.
                      items:
                        properties:
                          borrowed:
                            description: The part above nominalQuota. Only a ClusterQueue reports it.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          name:
                            description: The resource.
                            type: string
                          total:
                            description: The whole amount, borrowed or not.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                        type: object
                      type: array
                  type: object
                type: array
              flavorsUsage:
                description: What this queue's running and stopping pods use now.
                items:
                  properties:
                    name:
                      description: The flavor.
                      type: string
                    resources:
                      description: One entry for each resource.
                      items:
                        properties:
                          borrowed:
                            description: The part above nominalQuota. Only a ClusterQueue reports it.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                          name:
                            description: The resource.
                            type: string
                          total:
                            description: The whole amount, borrowed or not.
                            maxLength: 64
                            minimum: 0.0
                            pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                            x-kubernetes-int-or-string: true
                        type: object
                      type: array
                  type: object
                type: array
              pendingWorkloads:
                description: This queue's gated pods that hold no quota.
                format: int64
                minimum: 0.0
                type: integer
              reservingWorkloads:
                description: This queue's released pods, plus gated ones whose quota is being freed.
                format: int64
                minimum: 0.0
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: false
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: podgate
  name: preemptions.podgate.dev
spec:
  conversion:
    strategy: None
  group: podgate.dev
  names:
    kind: Preemption
    plural: preemptions
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterQueue
      name: ClusterQueue
      type: string
    - jsonPath: .spec.claimants[0].pod.name
      name: For
      type: string
    - jsonPath: .spec.victims[0].pod.name
      name: First Victim
      type: string
    - jsonPath: .spec.victims[0].rule
      name: Rule
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One decision to take quota away from pods. Only podgate writes these.
        properties:
          spec:
            description: One decision to take quota away from pods. Only podgate writes these.
            properties:
              claimants:
                description: >-
                  The pod, or the members of the gang, that the freed quota belongs to. Empty
                  when pods are evicted for another cause, such as a time limit.
                items:
                  description: A pod that quota is freed for.
                  properties:
                    flavors:
                      additionalProperties:
                        type: string
                      description: The flavor of each resource.
                      type: object
                    pod:
                      description: The waiting pod.
                      properties:
                        name:
                          description: The pod's name.
                          type: string
                        namespace:
                          description: The pod's namespace.
                          type: string
                        uid:
                          description: The pod's UID.
                          type: string
                      required:
                      - namespace
                      - name
                      - uid
                      type: object
                    priority:
                      description: The pod's priority in its queue.
                      format: int32
                      type: integer
                    requests:
                      additionalProperties:
                        type: string
                      description: The amounts claimed.
                      type: object
                    seat:
                      description: The replica that the pod stands for.
                      properties:
                        index:
                          description: The ordinal of a StatefulSet pod or the completion index of a Job pod.
                          format: int64
                          minimum: 0.0
                          type: integer
                        owner:
                          description: >-
                            The UID of the top controller. A pod without one is its own owner, and a pod
                            group is `namespace/name`.
                          type: string
                      required:
                      - owner
                      type: object
                  required:
                  - pod
                  - seat
                  - priority
                  - requests
                  - flavors
                  type: object
                type: array
              clusterQueue:
                description: The ClusterQueue of the claimants or, if there are none, of the victims.
                type: string
              configuration:
                description: >-
                  A digest of the quota tree's configuration. Chains hold only while it is
                  current.
                type: string
              decidedAt:
                description: When the decision was made.
                format: date-time
                type: string
              sequence:
                description: "Orders the decisions: a later one overrides an earlier one about the same pod."
                format: int64
                type: integer
              victims:
                description: The pods that lose their quota.
                items:
                  description: A pod that loses its quota.
                  properties:
                    action:
                      description: How the quota is taken.
                      enum:
                      - Evict
                      - Delete
                      - TakeOver
                      type: string
                    chain:
                      description: >-
                        The owners that the successor may not evict, unless its queue stays within
                        nominal quota.
                      items:
                        type: string
                      type: array
                    clusterQueue:
                      description: Where the pod was charged.
                      type: string
                    controller:
                      description: The UID of the pod's direct controller, such as its ReplicaSet.
                      type: string
                    history:
                      description: What the pod's successor inherits.
                      properties:
                        evictions:
                          description: How often the seat's pods have been evicted.
                          format: int64
                          minimum: 0.0
                          type: integer
                        queuedAt:
                          description: "The seat's place in line: among equal priorities, earlier goes first."
                          format: date-time
                          type: string
                        readyTimeouts:
                          description: How many of those evictions, in a row, were for not becoming ready.
                          format: int64
                          minimum: 0.0
                          type: integer
                      type: object
                    pod:
                      description: The displaced pod.
                      properties:
                        name:
                          description: The pod's name.
                          type: string
                        namespace:
                          description: The pod's namespace.
                          type: string
                        uid:
                          description: The pod's UID.
                          type: string
                      required:
                      - namespace
                      - name
                      - uid
                      type: object
                    priority:
                      description: The pod's priority in its queue.
                      format: int32
                      type: integer
                    requests:
                      additionalProperties:
                        type: string
                      description: The amounts freed.
                      type: object
                    rule:
                      description: The rule that allowed it.
                      enum:
                      - InClusterQueue
                      - InCohortReclamation
                      - InCohortReclaimWhileBorrowing
                      - InCohortFairSharing
                      - RolloutSwap
                      - OverdraftExpired
                      - QueueDrained
                      - MaxExecTimeExceeded
                      - PodsReadyTimeout
                      type: string
                    seat:
                      description: The replica that the pod stands for.
                      properties:
                        index:
                          description: The ordinal of a StatefulSet pod or the completion index of a Job pod.
                          format: int64
                          minimum: 0.0
                          type: integer
                        owner:
                          description: >-
                            The UID of the top controller. A pod without one is its own owner, and a pod
                            group is `namespace/name`.
                          type: string
                      required:
                      - owner
                      type: object
                  required:
                  - pod
                  - seat
                  - clusterQueue
                  - priority
                  - requests
                  - rule
                  - action
                  - history
                  type: object
                type: array
            required:
            - sequence
            - decidedAt
            - clusterQueue
            - configuration
            - victims
            type: object
          status:
            description: How far the decision has been carried out. It is written together with the spec.
            properties:
              finishedAt:
                description: When the phase left InProgress.
                format: date-time
                type: string
              phase:
                description: >-
                  InProgress until the claimants are released (Fulfilled), lose the claim to
                  another pod (TakenOver), or go away or no longer fit (Abandoned).
                enum:
                - InProgress
                - Fulfilled
                - TakenOver
                - Abandoned
                type: string
              spared:
                description: The UIDs of the victims that kept running after all.
                items:
                  type: string
                type: array
              waitingSeats:
                description: >-
                  The UIDs of the victims whose seats still wait. The record stays while there
                  are any.
                items:
                  type: string
                type: array
            required:
            - phase
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: podgate
  name: resourceflavors.kueue.x-k8s.io
spec:
  conversion:
    strategy: None
  group: kueue.x-k8s.io
  names:
    kind: ResourceFlavor
    plural: resourceflavors
    shortNames:
    - rf
    - flavor
    - flavors
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: A kind of node with its own quota, such as spot instances or one model of GPU.
        properties:
          spec:
            description: The nodes that the flavor stands for. Leave it out to stand for any node.
            properties:
              nodeLabels:
                additionalProperties:
                  maxLength: 63
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                  type: string
                description: >-
                  Added to a pod's nodeSelector at release. A pod that rules them out gets
                  another flavor.
                maxProperties: 8
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: every key must be a valid label key, such as example.com/pool
                  rule: >-
                    self.all(key,
                    key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
              nodeTaints:
                description: A pod gets this flavor only if it, or the flavor itself, tolerates these.
                items:
                  properties:
                    effect:
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      maxLength: 317
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                    timeAdded:
                      format: date-time
                      type: string
                    value:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                  required:
                  - key
                  - effect
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - key
                - effect
                x-kubernetes-list-type: map
              tolerations:
                description: Added to a pod's tolerations at release.
                items:
                  properties:
                    effect:
                      enum:
                      - ""
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      maxLength: 317
                      pattern: >-
                        ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    operator:
                      enum:
                      - ""
                      - Equal
                      - Exists
                      type: string
                    tolerationSeconds:
                      format: int64
                      type: integer
                    value:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .key
                    message: give a key, or use the operator Exists to tolerate every key
                    rule: self.?key.orValue('') != '' || self.?operator.orValue('') == 'Exists'
                  - fieldPath: .value
                    message: the operator Exists takes no value; remove it or use Equal
                    rule: self.?operator.orValue('') != 'Exists' || self.?value.orValue('') == ''
                  - fieldPath: .tolerationSeconds
                    message: tolerationSeconds needs the effect NoExecute
                    rule: "!has(self.tolerationSeconds) || self.?effect.orValue('') == 'NoExecute'"
                maxItems: 8
                type: array
              topologyName:
                description: "Not supported: makes every queue that lists the flavor inactive."
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
            type: object
        type: object
    served: true
    storage: true
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A kind of node with its own quota, such as spot instances or one model of GPU.
        properties:
          spec:
            description: The nodes that the flavor stands for. Leave it out to stand for any node.
            properties:
              nodeLabels:
                additionalProperties:
                  maxLength: 63
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                  type: string
                description: >-
                  Added to a pod's nodeSelector at release. A pod that rules them out gets
                  another flavor.
                maxProperties: 8
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: every key must be a valid label key, such as example.com/pool
                  rule: >-
                    self.all(key,
                    key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
              nodeTaints:
                description: A pod gets this flavor only if it, or the flavor itself, tolerates these.
                items:
                  properties:
                    effect:
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      maxLength: 317
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                    timeAdded:
                      format: date-time
                      type: string
                    value:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                  required:
                  - key
                  - effect
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - key
                - effect
                x-kubernetes-list-type: map
              tolerations:
                description: Added to a pod's tolerations at release.
                items:
                  properties:
                    effect:
                      enum:
                      - ""
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      maxLength: 317
                      pattern: >-
                        ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    operator:
                      enum:
                      - ""
                      - Equal
                      - Exists
                      type: string
                    tolerationSeconds:
                      format: int64
                      type: integer
                    value:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .key
                    message: give a key, or use the operator Exists to tolerate every key
                    rule: self.?key.orValue('') != '' || self.?operator.orValue('') == 'Exists'
                  - fieldPath: .value
                    message: the operator Exists takes no value; remove it or use Equal
                    rule: self.?operator.orValue('') != 'Exists' || self.?value.orValue('') == ''
                  - fieldPath: .tolerationSeconds
                    message: tolerationSeconds needs the effect NoExecute
                    rule: "!has(self.tolerationSeconds) || self.?effect.orValue('') == 'NoExecute'"
                maxItems: 8
                type: array
              topologyName:
                description: "Not supported: makes every queue that lists the flavor inactive."
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
            type: object
        type: object
    served: true
    storage: false
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: podgate
  name: workloadpriorityclasses.kueue.x-k8s.io
spec:
  conversion:
    strategy: None
  group: kueue.x-k8s.io
  names:
    kind: WorkloadPriorityClass
    plural: workloadpriorityclasses
    shortNames:
    - wpc
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .value
      name: Value
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: >-
          A priority that counts only in queues. Pods name it in the label
          kueue.x-k8s.io/priority-class; the one called default serves pods that name none.
        properties:
          description:
            description: A note for people on when to use this class.
            maxLength: 2048
            type: string
          value:
            description: >-
              Higher goes first, and may evict lower. The pod's own spec.priority is left as
              it is.
            format: int32
            maximum: 2147483647.0
            minimum: -2147483648.0
            type: integer
        required:
        - value
        type: object
    served: true
    storage: true
  - additionalPrinterColumns:
    - jsonPath: .value
      name: Value
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          A priority that counts only in queues. Pods name it in the label
          kueue.x-k8s.io/priority-class; the one called default serves pods that name none.
        properties:
          description:
            description: A note for people on when to use this class.
            maxLength: 2048
            type: string
          value:
            description: >-
              Higher goes first, and may evict lower. The pod's own spec.priority is left as
              it is.
            format: int32
            maximum: 2147483647.0
            minimum: -2147483648.0
            type: integer
        required:
        - value
        type: object
    served: true
    storage: false
