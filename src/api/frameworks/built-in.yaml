# What each operator makes of its objects. `description.rs` explains the fields.

- kind: RayCluster.v1.ray.io
  suspend: /spec/suspend
  managedBy: ray.io/kuberay-operator
  setLabel: ray.io/group
  podSets:
    - {at: /spec/headGroupSpec, name: headgroup}
    - each: /spec/workerGroupSpecs
      nameFrom: groupName
      count: replicas|0
      atLeast: minReplicas
      atMost: maxReplicas
      times: numOfHosts
      min: minReplicas|0
      elasticIf: [/spec/enableInTreeAutoscaling]
      skipIf: [suspend]

# Its submitter comes only once every worker is ready, so none of those can be left out.
- kind: RayJob.v1.ray.io
  suspend: /spec/suspend
  suspendNeeds: [/spec/shutdownAfterJobFinishes, /spec/rayClusterSpec]
  managedBy: ray.io/kuberay-operator
  setLabel: ray.io/group
  podSets:
    - {at: /spec/rayClusterSpec/headGroupSpec, name: headgroup}
    - each: /spec/rayClusterSpec/workerGroupSpecs
      nameFrom: groupName
      count: replicas|0
      atLeast: minReplicas
      atMost: maxReplicas
      times: numOfHosts
      skipIf: [suspend]
    - at: /spec
      template: submitterPodTemplate
      requests: {cpu: 500m, memory: 200Mi}
      later: true
      skipIf: [submissionMode=HTTPMode, submissionMode=InteractiveMode, submissionMode=SidecarMode]

# During an upgrade it has two clusters.
- kind: RayService.v1.ray.io
  setLabel: ray.io/group
  replicaLabel: ray.io/cluster
  podSets:
    - {at: /spec/rayClusterConfig/headGroupSpec, name: headgroup}
    - each: /spec/rayClusterConfig/workerGroupSpecs
      nameFrom: groupName
      count: replicas|0
      atLeast: minReplicas
      atMost: maxReplicas
      times: numOfHosts
      min: minReplicas|0
      elasticIf: [/spec/rayClusterConfig/enableInTreeAutoscaling]
      skipIf: [suspend]

- kind: PyTorchJob.v1.kubeflow.org
  suspend: /spec/runPolicy/suspend
  managedBy: kubeflow.org/training-operator
  setLabel: training.kubeflow.org/replica-type
  podSets:
    - {each: /spec/pytorchReplicaSpecs, count: replicas|1, min: /spec/elasticPolicy/minReplicas}

- kind: TFJob.v1.kubeflow.org
  suspend: /spec/runPolicy/suspend
  managedBy: kubeflow.org/training-operator
  setLabel: training.kubeflow.org/replica-type
  podSets:
    - {each: /spec/tfReplicaSpecs, count: replicas|1}

- kind: XGBoostJob.v1.kubeflow.org
  suspend: /spec/runPolicy/suspend
  managedBy: kubeflow.org/training-operator
  setLabel: training.kubeflow.org/replica-type
  podSets:
    - {each: /spec/xgbReplicaSpecs, count: replicas|1}

- kind: JAXJob.v1.kubeflow.org
  suspend: /spec/runPolicy/suspend
  managedBy: kubeflow.org/training-operator
  setLabel: training.kubeflow.org/replica-type
  podSets:
    - {each: /spec/jaxReplicaSpecs, count: replicas|1}

- kind: PaddleJob.v1.kubeflow.org
  suspend: /spec/runPolicy/suspend
  managedBy: kubeflow.org/training-operator
  setLabel: training.kubeflow.org/replica-type
  podSets:
    - {each: /spec/paddleReplicaSpecs, count: replicas|1, min: /spec/elasticPolicy/minReplicas}

# The training operator and the MPI operator both serve this kind, each with its own label.
- kind: MPIJob.v2beta1.kubeflow.org
  suspend: /spec/runPolicy/suspend
  managedBy: kubeflow.org/mpi-operator
  setLabel: training.kubeflow.org/replica-type|training.kubeflow.org/job-role
  podSets:
    - {at: /spec/mpiReplicaSpecs/Worker, name: worker, count: replicas|0}
    - at: /spec/mpiReplicaSpecs/Launcher
      name: launcher
      laterIf: [/spec/launcherCreationPolicy=WaitForWorkersReady]

- kind: JobSet.v1alpha2.jobset.x-k8s.io
  suspend: /spec/suspend
  managedBy: jobset.sigs.k8s.io/jobset-controller
  setLabel: jobset.sigs.k8s.io/replicatedjob-name
  podSets:
    - each: /spec/replicatedJobs
      nameFrom: name
      count: template/spec/parallelism|1
      atMost: template/spec/completions
      times: replicas
      template: template/spec/template
      laterIf: [/spec/startupPolicy/startupPolicyOrder=InOrder]
      dependsOn: dependsOn
      oneByOneIf:
        - /metadata/annotations/alpha.jobset.sigs.k8s.io~1exclusive-topology
        - template/metadata/annotations/alpha.jobset.sigs.k8s.io~1exclusive-topology

# Its operator makes a JobSet from it and its runtime, also while it is suspended.
- kind: TrainJob.v1alpha1.trainer.kubeflow.org
  suspend: /spec/suspend
  managedBy: trainer.kubeflow.org/trainjob-controller
  sizedByChild: true

- kind: LeaderWorkerSet.v1.leaderworkerset.x-k8s.io
  setLabel: leaderworkerset.sigs.k8s.io/worker-index
  replicaLabel: leaderworkerset.sigs.k8s.io/group-index
  replicas: /spec/replicas
  podSets:
    - {at: /spec/leaderWorkerTemplate, name: "0", template: leaderTemplate|workerTemplate}
    - at: /spec/leaderWorkerTemplate
      count: size|1
      less: 1
      template: workerTemplate
      laterIf:
        - /spec/startupPolicy=LeaderReady
        - /metadata/annotations/leaderworkerset.sigs.k8s.io~1exclusive-topology

- kind: SparkApplication.v1beta2.sparkoperator.k8s.io
  suspend: /spec/suspend
  setLabel: spark-role
  podSets:
    - {at: /spec/driver, name: driver, spark: true}
    - at: /spec/executor
      name: executor
      spark: true
      count: instances|1
      atLeast: /spec/dynamicAllocation/minExecutors
      min: /spec/dynamicAllocation/minExecutors|1
      elasticIf: [/spec/dynamicAllocation/enabled]
      later: true
