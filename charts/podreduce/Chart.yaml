apiVersion: v2
name: podreduce
description: MapReduce on Kubernetes, in Python
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0" # For ValidatingAdmissionPolicy.
keywords: [mapreduce, hdfs, batch, operator]
