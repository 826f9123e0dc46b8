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
                description: Whether past usage decides which LocalQueue goes first.
                properties:
                  admissionMode:
                    description: >-
                      With UsageBasedAdmissionFairSharing, the LocalQueue that has lately used the
                      least goes first.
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
                description: Whether past usage decides which LocalQueue goes first.
                properties:
                  admissionMode:
                    description: >-
                      With UsageBasedAdmissionFairSharing, the LocalQueue that has lately used the
                      least goes first.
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
