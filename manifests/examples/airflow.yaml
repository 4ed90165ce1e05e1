# Airflow's worker pods have no owner to acknowledge them, so min-delay gives the
# scheduler time to read each result. Set delete_worker_pods to False in Airflow.
apiVersion: v1
kind: Namespace
metadata:
  name: airflow
  labels:
    podlapse.io/enabled: "true"
  annotations:
    podlapse.io/owners: none
    podlapse.io/selector: dag_id,task_id
    podlapse.io/succeeded-delay: 15m
    podlapse.io/failed-delay: 24h
    podlapse.io/min-delay: 10m
    podlapse.io/group-by: dag_id
    podlapse.io/max-finished: "200"
