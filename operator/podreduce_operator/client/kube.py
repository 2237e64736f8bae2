"""The Kubernetes API with the user's own credentials, found as kubectl finds them."""

import os
from pathlib import Path

import yaml
from kubernetes.client import Configuration
from kubernetes.config import ConfigException
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from podreduce.model.kube import JOBS, Body
from podreduce.tracker.kube import BlockingApi, in_cluster_configuration
from podreduce_operator.client.errors import ClientError

REQUEST_SECONDS = 30
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class Cluster(BlockingApi):
    def __init__(
        self,
        namespace: str | None = None,
        context: str | None = None,
        kubeconfig: str | None = None,
    ) -> None:
        configuration, default_namespace = _sign_in(context, kubeconfig)
        super().__init__(configuration, REQUEST_SECONDS)
        self.namespace = namespace or default_namespace

    def job(self, name: str) -> Body:
        """Takes `name` or, as kubectl prints it, `mapreducejob/name`."""
        name = name.rpartition("/")[2]
        job = self.get(JOBS.at(self.namespace, name)) if name else None
        if job is None:
            raise ClientError(f"there is no job {name!r} in namespace {self.namespace}")
        return job


def _sign_in(context: str | None, kubeconfig: str | None) -> tuple[Configuration, str]:
    """The credentials, and the namespace that they come with."""
    files = kubeconfig or os.environ.get("KUBECONFIG") or str(Path.home() / ".kube" / "config")
    has_file = any(Path(file).is_file() for file in files.split(os.pathsep))
    try:
        if not (has_file or kubeconfig or context) and "KUBERNETES_SERVICE_HOST" in os.environ:
            return in_cluster_configuration(), _OWN_NAMESPACE.read_text().strip()
        if not has_file:
            raise ClientError(f"there is no kubeconfig at {files}")
        # `load_kube_config` does the same, but doesn't tell the chosen context's namespace.
        loader = KubeConfigLoader(KubeConfigMerger(files).config, context, config_base_path=None)
        loader.load_and_set(configuration := Configuration())
        return configuration, str(loader.current_context["context"].get("namespace") or "default")
    except (ConfigException, yaml.YAMLError, OSError, TypeError, AttributeError) as error:
        raise ClientError(f"the kubeconfig {files} can't be used: {error}") from None
