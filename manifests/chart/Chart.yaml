apiVersion: v2
name: podgate
description: Quota, borrowing and loop-free preemption for pods, configured with Kueue's queue API
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
keywords: [quota, scheduling, preemption]
