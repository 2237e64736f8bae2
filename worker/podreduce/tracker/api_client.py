"""The blocking Kubernetes client, set up alike for workers and the command line."""

import ssl

from kubernetes.client import ApiClient, Configuration
from kubernetes.config import load_incluster_config
from urllib3.util import create_urllib3_context


def in_cluster_configuration() -> Configuration:
    """A pod's HTTPS_PROXY is for the way out of the cluster, not for its own API server."""
    configuration = Configuration(proxy="")
    load_incluster_config(configuration)
    return configuration


def api_client(configuration: Configuration) -> ApiClient:
    """It verifies the chain and the host name, but accepts a CA without `keyUsage`, as Go does."""
    verifies = configuration.verify_ssl
    context = create_urllib3_context(cert_reqs=ssl.CERT_REQUIRED if verifies else ssl.CERT_NONE)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not (configuration.ssl_ca_cert or configuration.ca_cert_data):
        context.load_default_certs()
    client = ApiClient(configuration)
    # The client has a setting for this only in its asyncio twin.
    client.rest_client.pool_manager.connection_pool_kw["ssl_context"] = context
    return client
