# A Dask cluster run by the Dask operator, and an hourly job on it. Needs the operator, the image in a registry
# that the nodes can pull from, and a ReadWriteMany claim named dwsc-data that holds job.toml.
# A Dask scheduler runs any code that it is sent, so its service is internal and only dwsc's pods may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: dwsc-private
spec:
  podSelector:
    matchLabels:
      dask.org/cluster-name: dwsc
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              dask.org/cluster-name: dwsc
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: dwsc-job
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: dask-operator
---
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: dwsc
spec:
  scheduler:
    spec:
      containers:
        - name: scheduler
          image: dwsc
          args: [dask, scheduler, --no-dashboard]
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: dwsc
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}  # the operator asks for it
  worker:
    replicas: 4
    spec:
      containers:
        - name: worker
          image: dwsc
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "2", --memory-limit, 4GB, --no-dashboard]
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: dwsc-data
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: dwsc-segment
spec:
  schedule: "0 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        metadata:
          labels:
            app.kubernetes.io/name: dwsc-job
        spec:
          restartPolicy: Never
          containers:
            - name: job
              image: dwsc
              args: [dwsc, run, /data/job.toml]
              env:
                - {name: DASK_SCHEDULER_ADDRESS, value: "tcp://dwsc-scheduler:8786"}
              volumeMounts:
                - {name: data, mountPath: /data}
          volumes:
            - name: data
              persistentVolumeClaim:
                claimName: dwsc-data
