"""cronjob.yaml as an Airflow 3 DAG. It needs apache-airflow-providers-cncf-kubernetes."""

from datetime import UTC, datetime

from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator
from airflow.sdk import DAG
from kubernetes.client import V1ConfigMapVolumeSource, V1Volume, V1VolumeMount

with DAG("nightly_wordcount", schedule="0 2 * * *", start_date=datetime(2026, 1, 1, tzinfo=UTC)):
    KubernetesPodOperator(
        task_id="wordcount",
        retries=3,
        service_account_name="podreduce-submitter",
        image="podreduce:0.2.0",
        cmds=["podreduce", "submit", "/job/job.yaml", "--wait", "--replace"],
        arguments=[
            "--name=wordcount-{{ ds_nodash }}",
            "--output=hdfs://namenode:8020/word-counts/{{ ds }}",
        ],
        volumes=[
            V1Volume(name="job", config_map=V1ConfigMapVolumeSource(name="nightly-wordcount"))
        ],
        volume_mounts=[V1VolumeMount(name="job", mount_path="/job")],
    )
