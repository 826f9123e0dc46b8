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
                          description: >-
                            The pod's UID. For a whole Job, its UID, a slash, and a number that tells its
                            runs apart.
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
                          description: >-
                            The pod's UID. For a whole Job, its UID, a slash, and a number that tells its
                            runs apart.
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
