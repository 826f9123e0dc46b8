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
