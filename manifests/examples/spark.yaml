# Drivers and executors go once their application has finished. Spark itself
# removes executors unless spark.kubernetes.executor.deleteOnTermination is false.
apiVersion: v1
kind: Namespace
metadata:
  name: spark
  labels:
    podlapse.io/enabled: "true"
  annotations:
    podlapse.io/owners: SparkApplication.sparkoperator.k8s.io
    podlapse.io/strategy: OnOwnerCompletion
    podlapse.io/succeeded-delay: 30m
    podlapse.io/failed-delay: 2d
