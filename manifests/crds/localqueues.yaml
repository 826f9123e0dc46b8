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
                description: >-
                  Divides its past usage, where the ClusterQueue has the mode
                  UsageBasedAdmissionFairSharing.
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
              fairSharing:
                description: Present when the ClusterQueue has the mode UsageBasedAdmissionFairSharing.
                properties:
                  admissionFairSharingStatus:
                    description: What this queue's turn depends on.
                    properties:
                      consumedResources:
                        additionalProperties:
                          maxLength: 64
                          minimum: 0.0
                          pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-int-or-string: true
                        description: The fading average of what this queue's pods have used.
                        type: object
                      lastUpdate:
                        description: The time that the average is of.
                        format: date-time
                        type: string
                    type: object
                  weightedShare:
                    description: "Always 0: only ClusterQueues and cohorts borrow."
                    format: int64
                    type: integer
                type: object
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
                description: >-
                  Divides its past usage, where the ClusterQueue has the mode
                  UsageBasedAdmissionFairSharing.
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
              fairSharing:
                description: Present when the ClusterQueue has the mode UsageBasedAdmissionFairSharing.
                properties:
                  admissionFairSharingStatus:
                    description: What this queue's turn depends on.
                    properties:
                      consumedResources:
                        additionalProperties:
                          maxLength: 64
                          minimum: 0.0
                          pattern: ^[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-int-or-string: true
                        description: The fading average of what this queue's pods have used.
                        type: object
                      lastUpdate:
                        description: The time that the average is of.
                        format: date-time
                        type: string
                    type: object
                  weightedShare:
                    description: "Always 0: only ClusterQueues and cohorts borrow."
                    format: int64
                    type: integer
                type: object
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
