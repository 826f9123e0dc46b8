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
