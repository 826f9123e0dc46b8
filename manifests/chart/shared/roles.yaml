# What the controller needs outside its own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podgate
  labels:
    app.kubernetes.io/name: podgate
rules:
# Deleting is for a victim whose disruption budget has run out of patience.
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [""]
  resources: [namespaces, resourcequotas]
  verbs: [get, list, watch]
# Optional: to choose flavors by where a pod must run, and to charge the devices that it claims.
- apiGroups: [""]
  resources: [nodes, persistentvolumes, persistentvolumeclaims]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, resourceclaims, resourceclaimtemplates]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [deployments, replicasets, statefulsets]
  verbs: [get, list, watch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch]
- apiGroups: [actions.github.com]
  resources: [ephemeralrunners]
  verbs: [get, list, watch]
- apiGroups: [kueue.x-k8s.io]
  resources: [clusterqueues, cohorts, localqueues, resourceflavors, workloadpriorityclasses]
  verbs: [get, list, watch]
- apiGroups: [kueue.x-k8s.io]
  resources: [clusterqueues/status, cohorts/status, localqueues/status]
  verbs: [patch]
- apiGroups: [podgate.dev]
  resources: [preemptions]
  verbs: [list, create, patch, delete]
# Optional: to keep past usage across restarts.
- apiGroups: [podgate.dev]
  resources: [queueusages]
  verbs: [list, watch, create, patch, delete]
# No such resource is served: the admission policy asks for this verb.
- apiGroups: [podgate.dev]
  resources: [reservations]
  verbs: [override]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
# Kueue's leader lease, to notice a running Kueue.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [c1f6bfd2.kueue.x-k8s.io]
  verbs: [list]
# To learn Kueue's namespace, so that no tenant can pass for it, and to miss a deleted policy.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [list]
# To fill in the CA bundle.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [podgate]
  verbs: [get, list, watch, patch]
---
# For those who hand out quota: edit every queue, and read what podgate's commands read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podgate-queue-admin
  labels:
    app.kubernetes.io/name: podgate
rules:
- apiGroups: [kueue.x-k8s.io]
  resources: [clusterqueues, cohorts, localqueues, resourceflavors, workloadpriorityclasses]
  verbs: [get, list, watch, create, update, patch, delete, deletecollection]
- apiGroups: ["", apps, batch, policy, scheduling.k8s.io, podgate.dev, actions.github.com]
  resources: [pods, namespaces, resourcequotas, limitranges, deployments, replicasets, statefulsets,
    jobs, cronjobs, poddisruptionbudgets, priorityclasses, preemptions, queueusages, ephemeralrunners]
  verbs: [get, list, watch]
- apiGroups: ["", resource.k8s.io]
  resources: [nodes, persistentvolumes, persistentvolumeclaims, deviceclasses, resourceclaims, resourceclaimtemplates]
  verbs: [get, list, watch]
# Each other kind of job: {verbs: [get, list, watch]}
# These say which flags the server has, and whether Kueue runs.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [podgate, c1f6bfd2.kueue.x-k8s.io]
  verbs: [get, list]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  verbs: [get, list]
---
# Part of the built-in view, edit and admin roles. Writing is left out because a LocalQueue can
# name any ClusterQueue.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podgate-tenant
  labels:
    app.kubernetes.io/name: podgate
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [kueue.x-k8s.io]
  resources: [localqueues]
  verbs: [get, list, watch]
---
# Enough for `podgate release`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podgate-release
  labels:
    app.kubernetes.io/name: podgate
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, patch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, patch]
# Each other kind of job: {verbs: [get, list, patch]}
- apiGroups: [podgate.dev]
  resources: [reservations]
  verbs: [override]
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [list]
---
# For those on call: all that the runbook asks, with the Role of this name in podgate's namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podgate-on-call
  labels:
    app.kubernetes.io/name: podgate
rules:
- apiGroups: ["", apps, batch, policy, scheduling.k8s.io, podgate.dev, actions.github.com, kueue.x-k8s.io]
  resources: [pods, namespaces, events, resourcequotas, limitranges, deployments, replicasets, statefulsets,
    jobs, cronjobs, poddisruptionbudgets, priorityclasses, preemptions, queueusages, ephemeralrunners,
    clusterqueues, cohorts, localqueues, resourceflavors, workloadpriorityclasses]
  verbs: [get, list, watch]
- apiGroups: ["", resource.k8s.io]
  resources: [nodes, persistentvolumes, persistentvolumeclaims, deviceclasses, resourceclaims, resourceclaimtemplates]
  verbs: [get, list, watch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [get, list]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [podgate, c1f6bfd2.kueue.x-k8s.io]
  verbs: [get, list]
# For emergencies: to release, to opt a namespace out, and to stop gating.
- apiGroups: ["", batch]
  resources: [pods, jobs, namespaces]
  verbs: [patch]
# Each other kind of job: {verbs: [get, list, watch, patch]}
- apiGroups: [podgate.dev]
  resources: [reservations]
  verbs: [override]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [podgate]
  verbs: [delete]
