# For docs/tutorial.md: a volume for the job's data, and a pod through which to reach its files.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
spec:
  accessModes: [ReadWriteOnce] # Workers on several nodes would need ReadWriteMany.
  resources:
    requests:
      storage: 1Gi
---
apiVersion: v1
kind: Pod
metadata:
  name: files
spec:
  terminationGracePeriodSeconds: 0
  securityContext:
    runAsNonRoot: true
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: files
      image: podreduce:0.2.0
      command: [sleep, infinity]
      volumeMounts:
        - {name: data, mountPath: /data}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
  volumes:
    - name: data
      persistentVolumeClaim: {claimName: data}
