apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    app.kubernetes.io/name: podgate
  name: queueusages.podgate.dev
spec:
  conversion:
    strategy: None
  group: podgate.dev
  names:
    kind: QueueUsage
    plural: queueusages
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.since
      name: Since
      type: string
    - jsonPath: .spec.at
      name: Written
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          The past usage of the ClusterQueue of the same name, which `podgate usage`
          reads.
        properties:
          spec:
            description: What the pods of one ClusterQueue have used. Only podgate writes these.
            properties:
              at:
                description: The figures go up to this time. From then on, each series grows by its rate.
                format: date-time
                type: string
              series:
                description: >-
                  One for each flavor and resource, for the whole queue and for each of its
                  LocalQueues.
                items:
                  description: The use of one resource in one flavor.
                  properties:
                    average:
                      description: The fading average of the rate, for admission fair sharing.
                      type: string
                    days:
                      description: "A line for each day in UTC: the date, the unit-seconds used, those among them that were borrowed, the peak and, for the whole ClusterQueue, the nominal quota."
                      type: string
                    flavor:
                      description: The flavor.
                      type: string
                    localQueue:
                      description: The LocalQueue. Absent for the whole ClusterQueue.
                      type: string
                    namespace:
                      description: The LocalQueue's namespace. Absent for the whole ClusterQueue.
                      type: string
                    rate:
                      description: What was in use at the time of the checkpoint.
                      type: string
                    resource:
                      description: The resource.
                      type: string
                  required:
                  - flavor
                  - resource
                  - rate
                  - average
                  - days
                  type: object
                type: array
              since:
                description: >-
                  When the record began. Of earlier times it has only the pods that were still
                  running then.
                format: date-time
                type: string
              version:
                description: The version of this format.
                format: int64
                minimum: 0.0
                type: integer
            required:
            - version
            - since
            - at
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
