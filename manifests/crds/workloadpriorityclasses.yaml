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
